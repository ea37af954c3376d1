// A form with data-passkey="create" or "get" asks the browser for a passkey, and posts the answer as `credential`.
// Its options are in a JSON script inside it, or else at its own address.

import { gettext } from "./words.js";

async function optionsOf(form) {
  const inside = form.querySelector("script")?.textContent;
  const data = inside ? JSON.parse(inside) : await (await fetch(form.action, { headers: { Accept: "application/json" } })).json();
  return (data.creation_options ?? data.request_options).publicKey;
}

const CEREMONIES = {
  create(options, form) {
    if (form.elements.passwordless.checked) {
      Object.assign(options.authenticatorSelection, { residentKey: "required", requireResidentKey: true, userVerification: "required" });
    }
    return navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) });
  },
  get: (options) => navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }),
};

function inWords(error) {
  if (!window.PublicKeyCredential?.parseRequestOptionsFromJSON) return gettext("This browser can't use passkeys here.");
  if (error.name === "InvalidStateError") return gettext("That one already holds a passkey of your account.");
  if (error.name === "SecurityError") return gettext("Passkeys work only at the Manager's public address.");
  return gettext("No passkey was given. You can try again.");
}

for (const form of document.querySelectorAll("[data-passkey]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      const credential = await CEREMONIES[form.dataset.passkey](await optionsOf(form), form);
      form.elements.credential.value = JSON.stringify(credential);
      form.submit();
    } catch (error) {
      Object.assign(form.querySelector("[data-passkey-problem]"), { hidden: false, textContent: inWords(error) });
    }
  });
}
