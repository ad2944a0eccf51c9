const path = require("path");

for (const shelf of require("includes/shelves")) {
  publish(`${path.basename(__filename, ".js")}_${shelf}`, { type: "table", disabled: shelf === "atlases" })
    .query((ctx) => `SELECT * FROM ${ctx.ref("books")} WHERE shelf = '${shelf}'`)
    .postOps((ctx) => `SELECT COUNT(*) FROM ${ctx.self()}`);
}

assert("no_negative_fee").query((ctx) => `SELECT * FROM ${ctx.ref("late_fees")} WHERE fee < 0`);

try {
  require("includes/optional");
} catch {
  operate("without_options", "SELECT 1");
}
