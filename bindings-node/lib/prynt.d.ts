export { SteadycallError as PryntApiError } from './index.js';

/** Prynt's sample client. Set PRYNT_ENDPOINT and PRYNT_API_KEY. */
export function pryntRequest<Data = any>(request: {
  query: string;
  variables?: object | null;
  idempotencyKey?: string | null;
}): Promise<Data>;
