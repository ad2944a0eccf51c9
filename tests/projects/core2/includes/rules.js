module.exports = { maxLoans: 12 };
