//! What the passes may ask about the target. None of them knows a target by name.

/// The default is a CPU that has nothing special.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub memory: Memory,
    /// Whether a parallel loop may hold another, as the axes of a GPU's grid do.
    pub nested_parallelism: bool,
    /// Whether vectors are so long that even the cheapest operation gains from them. They are then used instead of
    /// threads.
    pub long_vectors: bool,
    /// Whether it has an instruction for [`MathFunction::PAIR_PRODUCTS`](super::MathFunction).
    pub multiplies_pairs: bool,
    /// Whether the compiler that builds the code around the nest vectorizes plain loops of unknown length.
    pub host_vectorizes: bool,
}

/// Where the target keeps a nest's arrays.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Memory {
    /// In the program's own memory. They may overlap, and the program's other threads see each store.
    #[default]
    Shared,
    /// In a memory of its own, to which they are copied.
    Copied,
    /// Each in a place of its own, since the target runs the whole function.
    Disjoint,
}
