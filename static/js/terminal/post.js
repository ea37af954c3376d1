import { csrfToken } from "../csrf.js";
import { gettext } from "../words.js";

/** Sends text that the device has redacted and signed. Rejects with words for the person. */
export async function postExcerpt(session, route, { excerpt, signature }, signal) {
  const headers = { "HX-Request": "true", "X-CSRFToken": csrfToken() };
  const body = new URLSearchParams({ excerpt, signature });
  const response = await fetch(`/connections/${session.id}/${route}/`, { method: "POST", headers, body, signal }).catch(() => {
    throw new Error(gettext("No answer came from the Manager."));
  });
  if (response.headers.has("HX-Redirect")) throw new Error(gettext("You are signed out."));
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? gettext("The Manager answered with an error (%(status)s).", { status: response.status }));
}
