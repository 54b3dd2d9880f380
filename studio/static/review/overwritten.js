// A spreadsheet that was opened before a save writes the old row back. The studio notices that.

import { $ } from "../page/dom.js";
import { fail } from "../page/messages.js";
import { post } from "../page/server.js";
import { look, onState, state } from "./catalogue.js";
import * as unsaved from "./unsaved.js";
import { counted, say, setText } from "./words.js";

function show({ name, overwritten }) {
  const rows = `${counted(overwritten, "row")} that you had saved here`;
  $("overwritten").hidden = !overwritten;
  setText(
    $("overwritten-text"),
    overwritten ? `An older copy was saved over ${name}. It undid ${rows}.` : "",
  );
}

async function settle(restore) {
  try {
    const conflicts = await post(`review/overwritten/${restore ? "restore" : "forget"}`);
    for (const edit of conflicts) if (!unsaved.kept(edit.row.key)) unsaved.keep(edit.row.key, edit);
    if (conflicts.length)
      say(`Changed on both sides: ${counted(conflicts.length, "caption")}. See Unsaved.`);
    else if (restore) say("Your edits are back, beside the other changes.");
    await look();
  } catch (error) {
    fail(error, () => settle(restore));
  }
}

show(state);
onState(show);
$("restore").onclick = () => settle(true);
$("let-go").onclick = () => settle(false);
