// The addon, as `src/lib.rs` defines it.

export type Service = { readonly service: unique symbol };
export type Pager = { readonly pager: unique symbol };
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
  graphql(service: Service, query: string, variables: Text, options: Text, canReconcile: boolean): number | null;
  http(service: Service, request: HttpRequest, options: Text, canReconcile: boolean): number | null;
  step(ticket: number): number | null;
  takeReady(): number[];
  lookedUp(ticket: number, hasResult: boolean, result: Text, absent: boolean): boolean;
  takeErrorBody(): Uint8Array;
  cancel(ticket: number): void;
  successfulAttempt(ticket: number): void;
  response(ticket: number): Uint8Array;
  release(ticket: number): void;
  batch(service: Service, options: Text): number | null;
  stepBatch(ticket: number, canPush: boolean): number | null;
  push(ticket: number, query: string, variables: Text, options: Text): void;
  refuse(ticket: number, why: string): void;
  end(ticket: number): void;
  stop(ticket: number): void;
  abandon(ticket: number): string[];
  enqueue(service: Service, query: string, variables: Text, options: Text): number | null;
  insert(service: Service, query: string, variables: Text, options: Text): true | null;
  entry(service: Service, id: string): number | null;
  drain(service: Service, options: Text): number | null;
  windDown(ticket: number): void;
  token(ticket: number, token: Text, whyNot: string): void;
  span(ticket: number): void;
  trace(ticket: number, traceparent: string, tracestate: string): void;
  pager(service: Service, query: string, variables: Text, options: Text): Pager | null;
  nextPage(pager: Pager): number | null;
  cursor(pager: Pager, left: number): string | null;
}
