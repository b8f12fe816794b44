// ESLint's recommended rules, taken from the copy that npx installed beside it.
import { realpathSync } from "node:fs";
import { createRequire } from "node:module";

const { configs } = createRequire(realpathSync(process.argv[1]))("@eslint/js");

// TypeScript checks the names, and knows the browser's.
export default [configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
