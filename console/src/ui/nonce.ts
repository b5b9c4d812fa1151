/** The page's policy admits only the `<style>` elements that carry this. */
export const nonce = document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";
