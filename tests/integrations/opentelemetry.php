<?php

// A stand-in for the parts of open-telemetry/api that the extension calls. It prints each span.
// phpcs:ignoreFile

namespace OpenTelemetry\Context {
    class Context
    {
        public static function getCurrent(): object
        {
            return (object) ['spanId' => 'root'];
        }
    }
}

namespace OpenTelemetry\API {
    class Globals
    {
        public array $attributes = [];
        public string $name, $spanId, $parent = 'root', $status = 'Unset';

        public static function tracerProvider(): self { return new self(); }
        public function getTracer(string $name, ?string $version): self { return $this; }
        public function spanBuilder(string $name): self
        {
            $span = new self();
            [$span->name, $span->spanId] = [$name, bin2hex(random_bytes(8))];
            return $span;
        }
        public function setSpanKind(int $kind): self { return $this; }
        public function setStartTimestamp(int $nanoseconds): self { return $this; }
        public function setParent(object $context): self { $this->parent = $context->spanId; return $this; }
        public function setAttributes(iterable $all): self { $this->attributes = $all + $this->attributes; return $this; }
        public function setAttribute(string $name, mixed $value): self { $this->attributes[$name] = $value; return $this; }
        public function setStatus(string $code): self { $this->status = $code; return $this; }
        public function startSpan(): self { return $this; }
        public function storeInContext(object $context): self { return $this; }
        public function getContext(): self { return $this; }
        public function isValid(): bool { return true; }
        public function getTraceId(): string { return str_repeat('a', 32); }
        public function getSpanId(): string { return $this->spanId; }
        public function getTraceFlags(): int { return 1; }
        public function getTraceState(): ?object { return null; }
        public function end(): void
        {
            echo json_encode([$this->name, $this->spanId, $this->parent, $this->status === 'Error', $this->attributes]), "\n";
        }
    }
}
