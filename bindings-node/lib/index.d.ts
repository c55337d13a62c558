/// <reference lib="esnext.disposable" />
import type {
  CoreBatchOptions,
  CoreCallOptions,
  CoreClientOptions,
  CoreDrainOptions,
  CorePagesOptions,
  EnqueueOptions,
} from './options.js';

export type { EnqueueOptions };

/** Text, a parsed document, or a `TypedDocumentNode`, whose types are inferred. */
export type Query<Data = any, Variables = any> =
  string | (({ readonly kind: string } | { readonly length: number }) & { __apiType?: (variables: Variables) => Data });

/** Keeps the variables that are passed from widening the document's own. */
type Given<Variables> = [Variables][Variables extends unknown ? 0 : never] | null;

export interface PagesOptions extends CorePagesOptions, Pick<CallOptions, 'onAttempt' | 'signal'> {}

export interface Pages<Node> extends AsyncIterableIterator<Node> {
  /** Pass it as `cursor` to go on without missing a node. */
  readonly cursor: string | null;
}

export interface ClientOptions extends CoreClientOptions {
  /** Is told of each attempt, failed or not, as it ends. */
  onAttempt?: (attempt: Attempt) => unknown;
}

/** The answer to "does this write exist already?". Anything else leaves it in doubt. */
export type Lookup<Data> = { found: Data } | { absent: true } | undefined;

export interface CallOptions<Data = any> extends CoreCallOptions, Pick<ClientOptions, 'onAttempt'> {
  /** Looks for a write in doubt, before it is sent again or reported as unknown. */
  reconcile?: () => Lookup<Data> | Promise<Lookup<Data>>;
  /** Ends the call with an error named AbortError, which tells its key and outcome. */
  signal?: AbortSignal;
}

export interface HttpOptions<Data = any> extends CallOptions<Data> {
  /** Query parameters, which are escaped for you. */
  query?: Record<string, unknown>;
  json?: unknown;
  body?: string | Uint8Array;
}

export interface BatchOptions extends CoreBatchOptions, Pick<ClientOptions, 'onAttempt'> {
  /** Cancels what is under way. Its reason is thrown after those items' results. */
  signal?: AbortSignal;
}

export interface BatchItem extends CoreCallOptions {
  query: Query;
  variables?: object | null;
}

/** Iterate it for one result at a time, or await it for all. Until then it sends nothing. */
export type BatchResults<Data> = AsyncIterableIterator<Data | SteadycallError> &
  PromiseLike<(Data | SteadycallError)[]>;

/** One attempt. It holds no token, variable or text of the server's. */
export interface Attempt {
  // generated: Attempt
  /** From 1; 0 for a warning about the journal. */
  readonly number: number;
  /** What went wrong, unless it succeeded. */
  readonly kind: string | null;
  readonly status: number | null;
  readonly code: string | null;
  readonly subCode: string | null;
  readonly requestId: string | null;
  readonly durationMs: number;
  /** The wait before the next attempt, if one is planned. */
  readonly waitMs: number | null;
  readonly message: string;
  // generated: end
}

export interface Response<Data = any> {
  // generated: Response
  /** GraphQL's `data`; for `http`, the body if it is JSON. */
  data: Data;
  extensions: any;
  /** There is none when `reconcile` found the result. */
  status: number | null;
  /** With lower-case names. */
  headers: Record<string, string>;
  requestId: string | null;
  attempts: Attempt[];
  idempotencyKey: string | null;
  /** Whether the result came from `reconcile`. */
  reconciled: boolean;
  /** Whether it came from the journal, so that this call sent nothing. */
  replayed: boolean;
  body: Uint8Array;
  // generated: end
}

export interface DrainOptions extends CoreDrainOptions, CorePagesOptions, Pick<ClientOptions, 'onAttempt'> {
  /** Stops it cleanly: it starts nothing more, and resolves when what has left is answered. */
  signal?: AbortSignal;
}

/** A write in the journal. Times are milliseconds since 1970. */
export interface Entry<Data = any> {
  // generated: Entry
  operationId: string;
  state: 'pending' | 'sending' | 'done' | 'failed' | 'in_doubt' | 'discarded';
  /** There is none once it is done, or while it is being sent. */
  outcome: 'not_applied' | 'partial' | 'unknown' | null;
  origin: string;
  account: string | null;
  group: string | null;
  idempotencyKey: string | null;
  attemptCount: number;
  createdAtMs: number;
  firstSentAtMs: number | null;
  updatedAtMs: number;
  dueAtMs: number | null;
  problem: string | null;
  data: Data | null;
  errors: Record<string, any>[];
  // generated: end
}

/** What one drain did, and how many writes it left waiting. */
export interface Drained {
  // generated: Drained
  delivered: number;
  failed: number;
  inDoubt: number;
  /** Not yet due, behind a failed or parked write, or another token's. */
  waiting: number;
  // generated: end
}

export interface Journal {
  /** Records a write under its `operationId`, and sends nothing. */
  enqueue(query: Query, variables: object | null, options: EnqueueOptions): Promise<Entry>;
  /** The SQL and parameters that enqueue a write, for you to run in your own transaction. */
  insert(query: Query, variables: object | null, options: EnqueueOptions): { sql: string; params: string[] };
  /** What became of a write. */
  get<Data = any>(operationId: string): Promise<Entry<Data> | null>;
  /** Delivers, through any outage, until nothing is left that can be delivered. */
  drain(options?: DrainOptions): Promise<Drained>;
}

/** A client for one endpoint. It keeps the process alive only in a call. */
export class Client {
  constructor(endpoint: string | URL, options?: ClientOptions);
  /** Closes the connections that no other client is using. Later calls are refused. */
  close(): void;
  /** Lets `using` close the client. */
  [Symbol.dispose](): void;
  /** The outbox of this endpoint and account. */
  readonly journal: Journal;
  /** For Apollo Client, urql and graphql-request, pointed at the same endpoint. */
  readonly fetch: typeof globalThis.fetch;
  /** The nodes of a Relay connection. Each page is fetched when it is needed. */
  paginate<Node = any>(query: Query, variables?: object | null, options?: PagesOptions): Pages<Node>;
  /** Runs a GraphQL operation and gives its `data`. Integers beyond 2^53 come as BigInt. */
  request<Data = any, Variables = object>(
    query: Query<Data, Variables>,
    variables?: Given<Variables>,
    options?: CallOptions<Data>,
  ): Promise<Data>;
  /** As `request`, with the reply's details. */
  execute<Data = any, Variables = object>(
    query: Query<Data, Variables>,
    variables?: Given<Variables>,
    options?: CallOptions<Data>,
  ): Promise<Response<Data>>;
  /** Makes a plain HTTP call. `path` is appended to the endpoint's. */
  http<Data = any>(method: string, path: string, options?: HttpOptions<Data>): Promise<Response<Data>>;
  /** Runs items several at once, as they are read, and gives each one's `data` or error, in order. */
  batch<Data = any>(items: Iterable<BatchItem> | AsyncIterable<BatchItem>, options?: BatchOptions): BatchResults<Data>;
}

/** The base of every error. */
export class SteadycallError extends Error {
  // generated: SteadycallError
  readonly kind: string;
  readonly code: string | null;
  readonly subCode: string | null;
  readonly params: any;
  readonly requestId: string | null;
  readonly status: number | null;
  /** Of the last reply, with lower-case names. */
  readonly headers: Record<string, string>;
  /** The last reply's body, with any token masked. */
  readonly body: Uint8Array;
  readonly errors: Record<string, any>[];
  readonly data: any;
  /** What became of a write. A read has none. */
  readonly outcome: 'not_applied' | 'partial' | 'unknown' | null;
  readonly attempts: Attempt[];
  readonly idempotencyKey: string | null;
  /** How long to leave the service alone. */
  readonly retryAfterMs: number | null;
  /** False when making the same call again could write twice. */
  readonly safeToRepeat: boolean;
  // generated: end
  /** Of an awaited batch that was cut short by its signal or its source. */
  readonly results?: unknown[];
}
/** An option, endpoint or variable cannot be used. Nothing was sent. */
export class InputError extends SteadycallError {}
/** The same call would fail again. */
export class RefusedError extends SteadycallError {}
/** The call gave up, and is safe to make again later. */
export class UnavailableError extends SteadycallError {}
/** A write may have been applied, wholly or in part. */
export class InDoubtError extends SteadycallError {}
