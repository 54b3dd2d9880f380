// Files in and out: a photograph that is chosen, dropped or pasted, and a record that is saved.

import { $, html } from "./dom.js";

export function onPhotograph(open) {
  $("open").onclick = $("welcome").onclick = () => $("file").click();
  $("file").onchange = () => {
    const [file] = $("file").files;
    $("file").value = ""; // or choosing the same file again would do nothing
    if (file) open(file);
  };

  const hover = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("dragover", (event) => {
    event.preventDefault(); // or the browser would leave the page for the file
    hover(event.dataTransfer.types.includes("Files"));
  });
  addEventListener("dragleave", () => hover(false));
  addEventListener("drop", (event) => {
    event.preventDefault();
    hover(false);
    if (event.dataTransfer.files.length) open(event.dataTransfer.files[0]);
  });
  addEventListener("paste", ({ clipboardData: { files } }) => files.length && open(files[0]));
}

export function saveRecord(id, record) {
  const whole = { dataset_id: "tracecap_studio", image_id: id, annotator_id: 0, ...record };
  const file = new Blob([JSON.stringify(whole), "\n"], { type: "application/json" });
  const link = html("a", { href: URL.createObjectURL(file), download: `${id}-trace.json` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
