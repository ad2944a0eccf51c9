// Runs a project through its own @dataform/core, as the Dataform CLI does.

function compileProject(packagesJson, jobJson) {
  const { stringify } = JSON; // project code may replace globals
  const job = JSON.parse(jobJson);
  const modules = new Modules({ ...job.texts, ...JSON.parse(packagesJson) }, job.unreadable);
  const report = { coreVersion: "", errors: [], unparsed: modules.unparsed };
  const note = (error, file) => {
    const { message = String(error), stack = "" } = error instanceof Error ? error : {};
    report.errors.push({ message: String(message), stack: String(stack), file, origin: origins.get(error) });
  };
  let graph = "{}";
  try {
    graph = stringify(compileGraph(modules, job, report, note));
  } catch (error) {
    // The core checks a project's settings before anything else, without naming their file.
    note(error, globalThis.dataform ? "" : modules.has("dataform.json") ? "dataform.json" : "workflow_settings.yaml");
  }
  const mentioned = report.errors.flatMap(({ file, origin }) => [file, origin]);
  report.generated = Object.fromEntries(mentioned.map((file) => [file, modules.generated.get(file)]));
  return `${stringify(report)}\n${graph}`;
}

function compileGraph(modules, job, report, note) {
  prepareGlobals(modules);
  const core = modules.require("@dataform/core");
  report.coreVersion = modules.manifest(`${ROOT}/node_modules/@dataform/core`).version;
  if (!/^[23]\./.test(report.coreVersion) || !core.main) {
    throw new Error(`@dataform/core ${report.coreVersion} is not supported. Use a version 2.x or 3.x.`);
  }
  modules.transpile = core.compiler;

  const { session } = core;
  const { compile, compileError } = session;
  let graph;
  session.compileError = function (error, ...rest) {
    // The core would fail on a thrown null, and lose the message of other things that are not errors.
    compileError.call(this, error instanceof Error ? error : String(error?.message ?? error), ...rest);
    note(error?.message && !(error instanceof Error) ? error.message : error, this.graphErrors.compilationErrors.at(-1).fileName);
  };
  session.compile = function () {
    undoEarlyOverrides(this);
    graph = compile.call(this);
    return {}; // leaves `main` nothing to encode
  };

  // The core takes a settings file that it can't load for a missing one.
  const [settings] = ["workflow_settings.yaml", "dataform.json"]
    .filter((file) => modules.has(file))
    .map((file) => modules.require(`./${file}`));
  core.main(encodeRequest(listFiles(job, report.coreVersion), job.settings, settings.asJson?.extension));

  // The trip through the wire format gives every field its declared type, as it does in the CLI.
  const Graph = graph.constructor;
  return Graph.decode(Graph.encode(graph).finish());
}

function listFiles(job, coreVersion) {
  const files = Object.keys({ ...job.texts, ...job.unreadable }).filter((file) => !/(^|\/)\./.test(file));
  // Core 2 keeps the order that it is given, and its CLI gives dictionary order.
  return files.sort(coreVersion.startsWith("2.") ? new Intl.Collator("en").compare : undefined);
}

function prepareGlobals(modules) {
  const ignore = () => {};
  globalThis.global = globalThis;
  globalThis.process = { env: {}, argv: [], platform: "linux", version: "", versions: {}, cwd: () => ROOT, nextTick: ignore };
  Error.stackTraceLimit = 30;

  // The core learns which file is defining an action by asking stack frames for their file names,
  // which evaluated code does not have. Answer with the file being loaded, or else the frame's source.
  let prepare;
  const withFileNames = (error, frames) => {
    const loading = modules.loading.findLast((file) => !file.startsWith("node_modules/"));
    const names = loading
      ? [`${ROOT}/${loading}`]
      : [...frames.map((frame) => decodeURI(frame.getScriptNameOrSourceURL() ?? "")), `${ROOT}/index.js`];
    return prepare(error, names.map((name) => ({ getFileName: () => name })));
  };
  Object.defineProperty(Error, "prepareStackTrace", {
    get: () => prepare && withFileNames,
    set: (value) => (prepare = value === withFileNames ? prepare : value),
  });
}

// The core gives a data preparation its prefix and suffixes when it is defined, and again with all other
// actions. The name is then wrong, and `ref()` can't find it. Take the first time back.
function undoEarlyOverrides(session) {
  for (const { proto } of session.actions) {
    const { canonicalTarget: plain, targets: [final] = [] } = proto ?? {};
    if (plain && final?.name === session.finalizeName(plain.name) && final.schema === session.finalizeSchema(plain.schema)) {
      proto.target = plain.constructor.create(plain);
    }
  }
}
