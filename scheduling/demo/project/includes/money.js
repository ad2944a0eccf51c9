function fromCents(cents) {
  return `CAST(${cents} AS NUMERIC) / 100`;
}

function withoutVat(amount) {
  return `ROUND(${amount} * 100 / (100 + ${dataform.projectConfig.vars.vat_percent}), 2)`;
}

module.exports = { fromCents, withoutVat };
