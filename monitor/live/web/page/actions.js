// What an operator can do. Each success announces "changed", and each failure is shown.

import { get, post, request, setToken } from "./api.js";
import { byId, html, show } from "./dom.js";

async function attempt(action, dialog) {
  try {
    await action();
    dialog.close();
    dispatchEvent(new Event("changed"));
  } catch (error) {
    dialog.querySelector("output").value = error.status ? error.message : "The monitor does not answer.";
    if (!dialog.open) dialog.showModal();
  }
}

function ask(id, title, submit) {
  const dialog = byId(id), form = dialog.querySelector("form");
  form.reset();
  form.querySelector("output").value = "";
  if (title) form.querySelector("h3").textContent = title;
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(() => submit(Object.fromEntries(new FormData(form))), dialog);
  };
  dialog.showModal();
  return form;
}

const directly = (action) => attempt(action, byId("failure"));

for (const dialog of document.querySelectorAll("dialog")) dialog.onreset = () => dialog.close();

export function askForToken() {
  if (byId("token").open) return;
  ask("token", null, ({ token }) => {
    setToken(token.trim());
    return get("fleet", { limit: 1 });
  });
}

export const acknowledge = ({ id }) => directly(() => post("acknowledge", { id }));

export const unshelve = ({ model, asset }) => directly(() => post("shelve", { model, asset, seconds: 0 }));

export const shelve = ({ model, asset }) =>
  ask("shelve", `Shelve ${asset}`, ({ seconds, note }) => post("shelve", { model, asset, seconds: +seconds, note }));

export async function giveVerdict({ id, model, asset, diagnosis, verdict }) {
  const form = ask("verdict", `What was wrong with ${asset}?`, (fields) => post("verdict", { id, ...fields }));
  form.elements.label.value = verdict || (diagnosis === "unknown" ? "" : diagnosis);
  form.elements.label.select();
  form.elements.false.onclick = () => {
    form.elements.label.value = "normal";
    form.requestSubmit();
  };
  const { names } = await get("asset", { model, asset, rows: 1 }).catch(() => ({ names: [] }));
  show(byId("names"), names.filter((name) => name !== "unknown").map((name) => html("option", { value: name })));
}

export const exportJournal = () => directly(async () => {
  const href = URL.createObjectURL(await (await request("journal.csv", { signal: null })).blob());
  html("a", { href, download: "journal.csv" }).click();
  URL.revokeObjectURL(href);
});
