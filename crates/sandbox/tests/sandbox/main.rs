//! Real commands under each backend. These need bubblewrap and Landlock, and Cargo, npm and Python.

#![cfg(test)]
#![cfg(target_os = "linux")]

mod fixture;
mod reads;
mod toolchains;
mod writes;
