// Let Node find the packages of every loaded skill, after those that it finds by itself.
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { isMainThread } = require("node:worker_threads");

const script = process.argv[1] ?? "";
const folders = [];
for (const [name, value] of Object.entries(process.env).sort()) {
  if (!name.startsWith("ARCLI_SKILL_")) continue;
  const [environment, skill] = value.split("\n");
  const folder = path.join(environment, "node", "node_modules");
  // A skill's own script gets that skill's packages first, as versions may differ.
  if (script.startsWith(skill + path.sep)) folders.unshift(folder);
  else folders.push(folder);
}

// `require` looks in NODE_PATH, which Node has read before this file runs.
const given = (process.env.NODE_PATH ?? "").split(path.delimiter).filter(Boolean);
process.env.NODE_PATH = [...new Set([...folders, ...given])].join(path.delimiter);
Module._initPaths();

// `import` ignores NODE_PATH, so a hook tries again from each folder.
const parents = folders.map((folder) => pathToFileURL(folder).href);
const hook = `
  export async function resolve(specifier, context, next) {
    let failure;
    for (const parentURL of [context.parentURL, ...${JSON.stringify(parents)}]) {
      try {
        return await next(specifier, { ...context, parentURL });
      } catch (error) {
        failure ??= error;
        if (error.code !== "ERR_MODULE_NOT_FOUND" || /^[./]/.test(specifier)) break;
      }
    }
    throw failure;
  }`;
// The hook runs on a thread of its own, which loads this file again.
if (isMainThread && Module.register) {
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);
}
