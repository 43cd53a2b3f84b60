// Talking to the server. An answer stays in the browser's storage until the server has it on disk.

const RETRY_MILLISECONDS = 1000;

export class Refusal extends Error {}

export async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, body && { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("slip review has stopped. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response.json();
  if (response.status === 403) throw new Error("slip review was started again. Open the address that it printed.");
  const { error = `The server failed with status ${response.status}.` } = await response.json().catch(() => ({}));
  throw response.status === 400 ? new Refusal(error) : new Error(error);
}

export class Outbox {
  #prefix;
  #onChange;
  #sending = Promise.resolve();
  #latest = 0;

  // `onChange(problem)` is called whenever something has been sent, or could not be.
  constructor(catalogue, onChange) {
    this.#prefix = `unsent ${catalogue} `;
    this.#onChange = onChange;
  }

  get presses() {
    return this.#keys().map((key) => JSON.parse(localStorage.getItem(key))).filter(Boolean);
  }

  add(press) {
    this.#latest = Math.max(this.#latest + 1, Date.now());
    localStorage.setItem(`${this.#prefix}${this.#latest} ${press.name}`, JSON.stringify(press));
    this.flush();
  }

  flush() {
    this.#sending = this.#sending.then(() => this.#send());
    return this.#sending;
  }

  #keys() {
    return Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix)).sort();
  }

  async #send() {
    let refusal;
    const keys = this.#keys();
    for (const key of keys) {
      const press = JSON.parse(localStorage.getItem(key));
      try {
        if (press) await ask("answers", press); // else another tab has sent it
      } catch (error) {
        if (!(error instanceof Refusal)) {
          setTimeout(() => this.flush(), RETRY_MILLISECONDS);
          return this.#onChange(`${error.message} This browser keeps the unsaved answers until then.`);
        }
        refusal = `An answer was not saved. ${error.message}`;
      }
      localStorage.removeItem(key);
    }
    if (keys.length) this.#onChange(refusal);
  }
}
