import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

import jsconfig from "../jsconfig.json" with { type: "json" };

export default defineConfig(
  globalIgnores(jsconfig.exclude),
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { files: ["static/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["_lint/*.js"], languageOptions: { globals: globals.node } },
);
