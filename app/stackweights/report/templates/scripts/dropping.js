// Files that are dropped on the page or chosen, as [path, file] pairs.
import { byId } from "./dom.js";

// A folder's files keep their paths, since the folder may be what names the model.
async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const reader = entry.createReader();
  const found = [];
  let batch;
  do {
    batch = await new Promise((...ends) => reader.readEntries(...ends));
    for (const child of batch) if (!child.name.startsWith(".")) found.push(...(await filesUnder(child)));
  } while (batch.length);
  return found;
}

async function droppedFiles(transfer) {
  const dropped = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()])
    .map(([entry, file]) => (entry?.isDirectory ? filesUnder(entry) : [[file.name, file]]));
  return (await Promise.all(dropped)).flat();
}

export function onFiles(receive, fail) {
  const chooser = byId("chooser");
  chooser.onchange = () => {
    receive([...chooser.files].map((file) => [file.name, file]));
    chooser.value = "";
  };
  // The whole page takes a drop: one that missed would make the browser open the file.
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", name === "dragover");
      if (name !== "drop") return;
      chooser.parentElement.scrollIntoView({ block: "nearest" });
      droppedFiles(event.dataTransfer).then(receive, fail);
    });
  }
}
