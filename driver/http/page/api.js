// The driver's API.

/** Resolves to null if there is no such thing, and rejects if there is no answer. */
export async function ask(resource) {
  const response = await fetch(`api/v1/${resource}`, { signal: AbortSignal.timeout(5000) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}
