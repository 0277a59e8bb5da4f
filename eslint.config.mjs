import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

const browserGlobals = `AbortController AbortSignal CSSStyleSheet DOMParser FormData HTMLElement IntersectionObserver NodeFilter Range TextDecoderStream
  URL URLSearchParams XMLHttpRequest addEventListener clearTimeout crypto customElements document fetch getSelection history localStorage location
  matchMedia navigator sessionStorage setInterval setTimeout`.split(/\s+/);

export default defineConfig(globalIgnores(["**/dist"]), js.configs.recommended, typescript.configs.strict, {
  files: ["**/*.ts"],
  rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
}, {
  files: ["services/console/static/*.js"],
  languageOptions: { globals: Object.fromEntries(browserGlobals.map((name) => [name, "readonly"])) },
});
