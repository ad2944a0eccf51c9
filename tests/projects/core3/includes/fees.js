const { daily } = require("settings/fees.json");
const ms = require("ms");

module.exports = {
  owed: (days) => `ROUND(${days} * ${daily}, 2)`,
  graceSeconds: ms("2 days") / 1000,
};
