//! The workers under test. Each file ends with `conforms!`, and may add tests of what is particular to its agent.

mod claude;
mod codebuddy;
pub(crate) mod codebuddy_http;
mod codex;
mod codex_code_mode;
mod dsh;
mod grok;
mod opencode;
