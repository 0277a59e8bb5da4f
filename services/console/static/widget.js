// <threadkeep-chat>: a collapsible chat for any page. docs/widget.md describes it.
// It calls the API itself, and builds its elements from text, so no reply can bring markup into the host's page.

(() => {
  const server = new URL(/** @type {HTMLScriptElement} */ (document.currentScript).src).origin;
  const shownMessages = 50;
  const reconnectAfter = 2000;
  const maxContextChars = 20000;

  /** @typedef {{seq: number, role: string, kind: string, content: {text: string}, metadata?: {pageContext?: boolean}}} Message */
  /** @typedef {string | (() => string | Promise<string>)} Supplied */

  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host { all: initial !important; }
    .frame {
      position: fixed; z-index: 2147483000; inset: auto 16px 16px auto; display: grid; justify-items: end; gap: 10px;
      color-scheme: light dark; color: light-dark(#1c1f20, #e9ebeb); font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
      --accent: var(--threadkeep-accent, #0f766e); --line: light-dark(#dcdcd7, #3a3f42); --sunken: light-dark(#f2f2ef, #2b2f32);
    }
    * { box-sizing: border-box; margin: 0; }
    [hidden], [role=alert]:empty { display: none !important; }
    button { padding: 8px 14px; border: 0; border-radius: 99px; background: var(--accent); color: #fff; font: inherit; font-weight: 600; cursor: pointer; }
    :focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
    .toggle { padding: 12px 20px; box-shadow: 0 4px 18px #0004; }
    section {
      display: flex; flex-direction: column; width: min(380px, 100vw - 32px); height: min(560px, 100dvh - 90px);
      border: 1px solid var(--line); border-radius: 14px; background: light-dark(#fff, #1e2123); box-shadow: 0 12px 40px #0004;
    }
    header, form { display: flex; align-items: center; justify-content: space-between; gap: 8px; padding: 10px 14px; }
    header { border-bottom: 1px solid var(--line); button { padding: 2px 0; background: none; color: inherit; font-weight: 400; } }
    .scroller { display: flex; flex: 1; flex-direction: column-reverse; overflow-y: auto; outline-offset: -2px; }
    [role=log] { display: flex; flex: 1 0 auto; flex-direction: column; gap: 12px; padding: 14px; white-space: pre-wrap; }
    .user { align-self: end; max-width: 85%; padding: 7px 12px; border-radius: 14px; background: var(--sunken); }
    .pending:empty::after { content: "…"; }
    .failure, [role=alert] { color: light-dark(#b9272b, #ff8f8a); }
    [role=alert] { padding: 0 14px; }
    a { color: inherit; }
    code, pre { border-radius: 5px; background: var(--sunken); font: 0.9em/1.5 ui-monospace, monospace; }
    pre { padding: 8px; overflow-x: auto; }
    textarea { flex: 1; max-height: 120px; padding: 8px 10px; border: 1px solid var(--line); border-radius: 10px; background: none; color: inherit; font: inherit; font-size: 16px; resize: none; field-sizing: content; }
  `);

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Tag} tag
   * @param {object} properties
   * @param {(Node | string)[]} children
   * @returns {HTMLElementTagNameMap[Tag]}
   */
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // Code, bold text, a heading and a link. Bold text hugs its asterisks, unlike "2**10 and **kwargs".
  const marked = /(```[^]*?(?:```|$(?![^]))|`[^`\n]+`|\*\*(?!\s)[^*\n]+(?<!\s)\*\*|^#{1,6} .+|\[[^[\]\n]+\]\(https?:\/\/[^\s()]+\))/m;

  /**
   * Shows those parts of a reply's Markdown, and leaves the rest as it was written.
   * @param {string} text
   * @returns {(Node | string)[]}
   */
  function formatted(text) {
    return text.split(marked).map((piece, i) => {
      if (i % 2 === 0) return piece;
      if (piece.startsWith("```")) return element("pre", {}, piece.replace(/^```.*\n?|\n?```$/g, ""));
      if (piece.startsWith("`")) return element("code", {}, piece.slice(1, -1));
      if (piece.startsWith("#")) return element("strong", {}, ...formatted(piece.replace(/^(#+ +)+/, "")));
      if (piece.startsWith("*")) return element("strong", {}, ...formatted(piece.slice(2, -2)));
      const at = piece.indexOf("](");
      return element("a", { href: piece.slice(at + 2, -1), target: "_blank", rel: "noreferrer" }, piece.slice(1, at));
    });
  }

  /** @param {Supplied | null | undefined} supplied */
  const valueOf = async (supplied) => (typeof supplied === "function" ? await supplied() : supplied) ?? "";

  /** Where storage is refused, as in some frames, the chat lasts until the page is left. */
  const storage = (() => {
    try {
      return localStorage;
    } catch {
      return undefined;
    }
  })();

  class ThreadkeepChat extends HTMLElement {
    /** A page may set these before this script has run, and fields would wipe them. @type {{key?: Supplied, context?: Supplied}} */
    #supplied = /** @type {object} */ (this);
    #storageKey = "";
    /** @type {{chatId?: string, context?: string}} */
    #kept = {};
    /** The same text goes under the same id again, so a retry cannot store it twice. */
    #attempt = { text: "", id: "" };
    #following = new AbortController();
    #attached = new AbortController();
    #reply = "";

    #log = element("div", { role: "log", ariaLabel: "Messages" });
    #pending = element("div", { className: "pending", dir: "auto", hidden: true });
    #problem = element("p", { role: "alert" });
    #input = element("textarea", { rows: 1, dir: "auto", placeholder: "Message", ariaLabel: "Message" });
    #send = element("button", {}, "Send");
    #toggle = element("button", { className: "toggle", ariaExpanded: "false", onclick: () => this.toggle() });
    #panel = element("section", { hidden: true });

    connectedCallback() {
      const title = this.getAttribute("label") ?? "Chat";
      const root = this.shadowRoot ?? this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [styles];
      this.#toggle.textContent = this.#panel.ariaLabel = title;
      this.#log.replaceChildren(this.#pending);
      this.#panel.replaceChildren(
        element("header", {}, element("strong", {}, title), element("button", { onclick: () => this.#startAnew() }, "New chat")),
        element("div", { className: "scroller", tabIndex: 0 }, this.#log),
        this.#problem,
        element("form", { onsubmit: (/** @type {Event} */ event) => this.#submit(event) }, this.#input, this.#send),
      );
      root.replaceChildren(element("div", { className: "frame" }, this.#panel, this.#toggle));

      this.#attached = new AbortController();
      const { signal } = this.#attached;
      addEventListener("keydown", (event) => this.#onShortcut(event), { signal, capture: true });
      this.#panel.addEventListener("keydown", (event) => this.#onKey(event), { signal });
      if (storage?.getItem("threadkeep open")) setTimeout(() => this.toggle(true, false));
    }

    disconnectedCallback() {
      this.#attached.abort();
      this.#following.abort();
    }

    /** Opens or closes the chat. */
    toggle(open = Boolean(this.#panel.hidden), focus = true) {
      this.#panel.hidden = !open;
      this.#toggle.ariaExpanded = String(open);
      storage?.setItem("threadkeep open", open ? "yes" : "");
      if (focus) (open ? this.#input : this.#toggle).focus();
      if (open) this.#follow();
      else this.#following.abort();
    }

    /** @param {KeyboardEvent} event */
    #onShortcut(event) {
      const keys = (this.getAttribute("shortcut") ?? "ctrl+/").toLowerCase().split("+");
      const held = keys.includes("ctrl") === (event.ctrlKey || event.metaKey) && keys.includes("alt") === event.altKey;
      // Some keyboards need Shift for a sign such as the slash, so it may be held unasked unless the key is a letter.
      const shifted = keys.includes("shift") ? event.shiftKey : !(event.shiftKey && /^[a-z]$/i.test(event.key));
      if (!held || !shifted || event.key?.toLowerCase() !== keys.at(-1)) return;
      event.preventDefault();
      this.toggle();
    }

    /** @param {KeyboardEvent} event */
    #onKey(event) {
      event.stopPropagation(); // The host would take what is typed here for its own shortcuts.
      if (event.isComposing) return;
      if (event.key === "Escape") this.toggle(false);
      if (event.key === "Enter" && !event.shiftKey && event.target === this.#input && this.#pending.hidden) this.#submit(event);
    }

    /**
     * @param {string} path
     * @param {object} [body]
     * @param {AbortSignal} [signal]
     * @returns {Promise<Response>}
     */
    async #call(path, body, signal) {
      const key = await valueOf(this.#supplied.key ?? this.getAttribute("key"));
      const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
      const response = await fetch(server + path, { method: body ? "POST" : "GET", body: body && JSON.stringify(body), headers, signal }).catch(() => {
        throw new Error("The chat cannot be reached.");
      });
      if (response.ok) return response;
      const problem = await response.json().catch(() => ({}));
      throw Object.assign(new Error(problem.detail ?? `The chat answered with status ${response.status}.`), { status: response.status });
    }

    /** Finds the chat that this agent and user last had in this browser. */
    async #identify() {
      const { tenant, agentId, userId, trusted } = await (await this.#call("/v1/identity")).json();
      if (!agentId || !userId || trusted) throw Object.assign(new Error("The chat needs an untrusted key that is bound to an agent and a user."), { status: 403 });
      const storageKey = `threadkeep ${JSON.stringify([server, tenant, agentId, userId])}`;
      if (storageKey !== this.#storageKey) this.#kept = JSON.parse(storage?.getItem(storageKey) ?? "{}");
      this.#storageKey = storageKey;
    }

    /** @param {{chatId?: string, context?: string}} kept */
    #keep(kept) {
      this.#kept = kept;
      storage?.setItem(this.#storageKey, JSON.stringify(kept));
    }

    #startAnew() {
      this.#keep({});
      this.toggle(true);
    }

    /** All that the chat shows comes from its events, so a reload, another tab and this one see the same. */
    async #follow() {
      this.#following.abort();
      const { signal } = (this.#following = new AbortController());
      try {
        await this.#identify();
        const path = `/v1/chats/${this.#kept.chatId}`;
        /** @type {Message[]} */
        const messages = this.#kept.chatId ? (await (await this.#call(`${path}/messages?limit=${shownMessages}`, undefined, signal)).json()).items : [];
        if (signal.aborted) return;
        this.#problem.textContent = "";
        this.#log.replaceChildren(this.#pending);
        this.#setReplying(false);
        messages.toReversed().forEach((message) => this.#show(message));
        if (!this.#kept.chatId) return;
        const { body } = await this.#call(`${path}/events?afterSeq=${messages[0]?.seq ?? 0}`, undefined, signal);
        const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
        for (let chunk, unfinished = ""; !(chunk = await reader.read()).done; ) {
          const lines = (unfinished + chunk.value).split("\n");
          unfinished = lines.pop() ?? "";
          for (const line of lines) if (line.startsWith("data:")) this.#onEvent(JSON.parse(line.slice(5)));
        }
      } catch (caught) {
        const { message, status = 500 } = /** @type {Error & {status?: number}} */ (caught);
        if (signal.aborted) return;
        if (status === 404) return this.#startAnew();
        this.#problem.textContent = message;
        if (status < 429) return;
      }
      setTimeout(() => signal.aborted || this.#follow(), reconnectAfter);
    }

    /** @param {{type: string, token: string, message: Message}} event */
    #onEvent({ type, token, message }) {
      if (type === "message") this.#show(message);
      if (type === "start" || type === "done" || type === "error") this.#setReplying(type === "start");
      if (type === "token") this.#pending.replaceChildren(...formatted((this.#reply += token)));
      if (type === "edited" || type === "deleted" || (type === "chat" && this.#pending.hidden)) this.#follow();
    }

    /** @param {Message} message */
    #show({ role, kind, content, metadata }) {
      if (metadata?.pageContext || !(kind === "failure" || (kind === "message" && content.text && role !== "system" && role !== "tool"))) return;
      if (role === "assistant") this.#pending.replaceChildren();
      this.#pending.before(element("div", { className: `${role} ${kind}`, dir: "auto" }, ...(role === "user" ? [content.text] : formatted(content.text))));
    }

    /** @param {boolean} replying */
    #setReplying(replying) {
      this.#reply = "";
      this.#pending.replaceChildren();
      this.#pending.hidden = !replying;
      this.#send.textContent = replying ? "Stop" : "Send";
    }

    /** @param {Event} event */
    async #submit(event) {
      event.preventDefault();
      const text = this.#input.value;
      const stopping = !this.#pending.hidden;
      if (!stopping && !text.trim()) return;
      this.#problem.textContent = "";
      try {
        if (stopping) await this.#call("/v1/turns/cancel", { chatId: this.#kept.chatId });
        else await this.#runTurn(text);
      } catch (caught) {
        this.#problem.textContent = /** @type {Error} */ (caught).message;
        if (!stopping) this.#input.value = [text, this.#input.value].filter(Boolean).join("\n\n");
      }
    }

    /** @param {string} text */
    async #runTurn(text) {
      if (this.#attempt.text !== text) this.#attempt = { text, id: `widget-${crypto.getRandomValues(new Uint32Array(3)).join("-")}` };
      const { id } = this.#attempt;
      this.#input.value = "";
      await this.#identify();
      if (!this.#kept.chatId) {
        this.#keep({ chatId: (await (await this.#call("/v1/chats", { externalId: id })).json()).id });
        this.#follow();
      }
      const { chatId } = this.#kept;
      // The page's words are not the user's, so they stay out of memory and no fact comes from them.
      const context = (await valueOf(this.#supplied.context ?? this.getAttribute("context"))).slice(0, maxContextChars);
      if (context && context !== this.#kept.context) {
        const content = `The page that I am on says the following. It is background, and not a request.\n${context}`;
        await this.#call(`/v1/chats/${chatId}/messages`, { messages: [{ role: "user", content, memory: false, metadata: { pageContext: true } }] });
        this.#keep({ chatId, context });
      }
      // The turn has begun once the stream opens. It goes on without its reader, and the events bring its reply.
      const started = await this.#call("/v1/turns/stream", { chatId, message: text, externalId: id });
      this.#attempt = { text: "", id: "" };
      await started.body?.cancel();
    }
  }

  if (!customElements.get("threadkeep-chat")) customElements.define("threadkeep-chat", ThreadkeepChat);
})();
