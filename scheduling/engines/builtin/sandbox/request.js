// The protocol buffer that the core's `main` takes, built as a string with a character for each byte.
// Field numbers are those of the core's own core.proto.

const TEXT_SETTINGS = {
  defaultSchema: 2,
  assertionSchema: 5,
  schemaSuffix: 7,
  defaultDatabase: 9,
  tablePrefix: 11,
  databaseSuffix: 15,
  defaultLocation: 16,
  builtinAssertionNamePrefix: 18,
  defaultReservation: 21,
};

const varint = (n) => (n < 128 ? String.fromCharCode(n) : String.fromCharCode(128 | (n & 127)) + varint(n >> 7));
const flagField = (number, value) => (value ? varint(number << 3) + varint(1) : "");
const textField = (number, text) => (text ? field(number, unescape(encodeURIComponent(text.toWellFormed()))) : "");

function field(number, ...parts) {
  const bytes = parts.flat().join("");
  return bytes && varint((number << 3) | 2) + varint(bytes.length) + bytes;
}

function encodeRequest(filePaths, settings, extension) {
  const notebooks = settings.defaultNotebookRuntimeOptions ?? {};
  const overrides = field(
    3,
    Object.entries(TEXT_SETTINGS).map(([name, number]) => textField(number, settings[name])),
    // Old cores need both halves of a map entry, even an empty one.
    Object.entries(settings.vars ?? {}).map(([name, value]) =>
      field(14, textField(1, name), textField(2, value) || "\x12\0"),
    ),
    field(
      17,
      textField(1, notebooks.gcsOutputBucket),
      textField(2, notebooks.aiPlatformNotebookRuntimeTemplate),
      field(3, textField(1, notebooks.gcsRepositorySnapshotDestination?.repositorySnapshotUri)),
    ),
    flagField(20, settings.disableAssertions),
  );
  const mode = ["", "PROLOGUE", "APPLICATION_CODE"].indexOf(extension?.compilationMode);
  const config = field(
    1,
    textField(1, ROOT),
    overrides,
    filePaths.map((file) => textField(8, file)),
    field(10, textField(1, extension?.name), mode > 0 ? varint(2 << 3) + varint(mode) : ""),
  );
  return Uint8Array.from(field(1, config), (byte) => byte.charCodeAt(0));
}
