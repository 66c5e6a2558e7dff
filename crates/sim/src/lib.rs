//! The simulated machines: VMIPS, a vector processor, and Fermi, a GPU.

#[macro_use]
mod names;
mod data;
pub mod fermi;
mod roofs;
mod settings;
mod text;
mod types;
pub mod vmips;

pub use data::{SHOWN, Value, load, scramble, seed_key, split_range, store};
pub use roofs::Named;
pub use settings::Configurable;
pub use text::Fault;
pub use types::Type;
