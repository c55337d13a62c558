// The addon, as `src/lib.rs` defines it.

export type Service = { readonly service: unique symbol };
export type TokenRequest = { readonly request: unique symbol };
type Text = string | undefined;

export interface HttpRequest {
  method: string;
  path: string;
  query: Text;
  json: Text;
  body: Uint8Array | undefined;
}

export class Engine {
  constructor(parse: (text: string, mark: string | null) => boolean, wake: () => void);
  service(endpoint: string, options: string, extraCaFile: Text, asksForToken: boolean): Service | null;
  closeService(service: Service): void;
  pryntEnvironment(variables: Record<string, string>): [string, string] | null;
  start(service: Service, verb: number, text: string, variables: Text, options: Text, hooks: number): number | null;
  http(service: Service, request: HttpRequest, options: Text, hooks: number): number | null;
  next(ticket: number): number | null;
  report(ticket: number): number | null;
  takeReady(): number[];
  takeErrorBody(): Uint8Array;
  takeTokenRequest(): TokenRequest;
  replyToken(request: TokenRequest, token: Text, whyNot: string): void;
  replyLookup(ticket: number, hasResult: boolean, result: Text, absent: boolean): boolean | null;
  replyItem(ticket: number, query: string, variables: Text, options: Text): void;
  replyNoItem(ticket: number, why: Text): void;
  replySpan(ticket: number, traceId: string, spanId: string, flags: number, state: string): void;
  stop(ticket: number): void;
  cancel(ticket: number): void;
  response(ticket: number): Uint8Array;
  cursor(ticket: number, left: number): string | null;
  release(ticket: number): void;
}
