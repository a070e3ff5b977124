// Runs tsc on the dashboard's scripts and on this directory's. tsc checks every file that another imports, even an
// excluded one, so this omits the diagnostics of the scripts that jsconfig.json excludes.

import { spawnSync } from "node:child_process";
import path from "node:path";

import jsconfig from "../jsconfig.json" with { type: "json" };

const dashboardDirectory = path.dirname(import.meta.dirname);
const compilerPath = path.join(import.meta.dirname, "node_modules", ".bin", "tsc");

/**
 * Returns the diagnostics of `projectFile`, each with its indented continuation lines.
 * @param {string} projectFile relative to dashboardDirectory
 */
function listDiagnostics(projectFile) {
  const args = ["--project", projectFile, "--pretty", "false"];
  const result = spawnSync(compilerPath, args, { cwd: dashboardDirectory, encoding: "utf8" });
  const { error, status, stdout, stderr } = result;
  if (error) throw error;
  if (status === null || stderr || (status !== 0 && !stdout)) {
    throw new Error(`tsc --project ${projectFile} failed with status ${status}: ${stderr}`);
  }
  return stdout.split(/\n(?=\S)/).filter((diagnostic) => diagnostic.trim());
}

const diagnostics = ["jsconfig.json", "_lint/jsconfig.json"]
  .flatMap(listDiagnostics)
  .filter((diagnostic) => !jsconfig.exclude.some((file) => diagnostic.startsWith(`${file}(`)));
for (const diagnostic of diagnostics) console.error(diagnostic);
process.exitCode = diagnostics.length > 0 ? 1 : 0;
