module.exports = require("../../settings/shelves.yaml").asJson.shelves;
