#!/usr/bin/env node
import '../../../dist/plugins/eda/cli/main.js';
