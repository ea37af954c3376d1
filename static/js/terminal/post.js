import { csrfToken } from "../csrf.js";

/** Sends text that the device has redacted and signed. Rejects with words for the person. */
export async function postExcerpt(session, route, { excerpt, signature }, signal) {
  const headers = { "HX-Request": "true", "X-CSRFToken": csrfToken() };
  const body = new URLSearchParams({ excerpt, signature });
  const response = await fetch(`/connections/${session.id}/${route}/`, { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("No answer came from the Manager.");
  });
  if (response.headers.has("HX-Redirect")) throw new Error("You are signed out.");
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.detail ?? `The Manager answered with an error (${response.status}).`);
}
