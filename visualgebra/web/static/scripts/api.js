// Calls to the server, and the events by which the page's parts tell each other of changes.

const events = new EventTarget();

export const on = (name, listener) => events.addEventListener(name, (event) => listener(event.detail));

export const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

/** A failure has the server's message, its HTTP `status` (0 if it did not answer) and, in a query, a `span` and `offers`. */
export async function call(route, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${route}`, request).catch(() => {
    const message = "The server does not answer. Start it again, and open the address that it prints.";
    throw Object.assign(new Error(message), { status: 0 });
  });
  const reply = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status, span: reply.span, offers: reply.offers });
  return reply;
}

/** A `call` that never settles once a newer one has been made, so a slow reply cannot overwrite a later one. */
export function newestOnly() {
  let newest = 0;
  return (route, body) => {
    const mine = ++newest;
    return new Promise((resolve, reject) =>
      call(route, body).then(
        (reply) => mine === newest && resolve(reply),
        (error) => mine === newest && reject(error),
      ),
    );
  };
}

/** Returns a function that runs each piece of work once all the earlier ones have ended, however they ended. */
export function inOrder() {
  let last = Promise.resolve();
  return (work) => (last = last.then(work, work));
}
