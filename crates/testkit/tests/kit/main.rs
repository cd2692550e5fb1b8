//! Tests of the test kit itself.

#![cfg(test)]

mod acp;
mod agents;
