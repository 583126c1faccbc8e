// What the pages that show a tenant's limits agree on.
import { dollars, number } from "./format.js";
import { plain } from "./words.js";

const NAMES = {
  spend_per_month: "Spending a month",
  spend_per_day: "Spending a day",
  tokens_per_day: "Tokens a day",
  sender_spend_per_day: "Each sender's spending a day",
  max_running_turns: "Turns at once",
  messages_per_minute: "Messages a minute",
  sender_messages_per_minute: "Each sender's messages a minute",
};

/** The daemon warns from the same share. */
export const NEARLY_USED = 0.8;

export const limitName = (name) => NAMES[name] ?? plain(name);
export const limitFormat = (name) => (name.includes("spend") ? dollars : number);
