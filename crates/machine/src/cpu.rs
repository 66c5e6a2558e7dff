//! The processor that the host compiler targets.

use ir::{Semantics, Type};

/// In bytes.
pub const CACHE_LINE: usize = 64;

/// The instruction sets that the CPU target has run-time support for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstructionSet {
    Sse2,
    Avx2,
    Avx512,
    Neon,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cpu {
    pub instructions: InstructionSet,
    /// Whether the user's flags promise only SSE2, so that the program asks the processor for these instructions.
    pub is_dispatched: bool,
    pub vector_bytes: usize,
    pub vector_registers: usize,
    /// Of one core, in bytes. These are the least that processors with these instructions commonly have.
    pub level1_cache: usize,
    pub level2_cache: usize,
    pub level3_cache: usize,
    /// The bytes that it delivers to one core in a cycle.
    pub level3_bandwidth: usize,
}

impl InstructionSet {
    /// Tuning files keep these names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sse2 => "sse2",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
        }
    }
}

impl Cpu {
    pub fn new(instructions: InstructionSet) -> Self {
        let (vector_bytes, vector_registers, level2_kib) = match instructions {
            InstructionSet::Avx512 => (64, 32, 1024),
            InstructionSet::Avx2 => (32, 16, 512),
            InstructionSet::Sse2 => (16, 16, 512),
            InstructionSet::Neon => (16, 32, 512),
        };
        Self {
            instructions,
            is_dispatched: false,
            vector_bytes,
            vector_registers,
            level1_cache: 32 << 10,
            level2_cache: level2_kib << 10,
            level3_cache: 2 << 20,
            level3_bandwidth: 16,
        }
    }

    /// One that a program which was built for any x86-64 may find itself on.
    pub fn dispatched(instructions: InstructionSet) -> Self {
        Self { is_dispatched: instructions != InstructionSet::Sse2, ..Self::new(instructions) }
    }

    /// The machine that the host compiler targets, by the macros that it defines.
    pub fn from_macros(defined: &dyn Fn(&str) -> bool) -> Option<Self> {
        let sets: [(_, &[&str]); 4] = [
            (InstructionSet::Avx512, &["__AVX512F__", "__AVX512DQ__", "__AVX512BW__", "__AVX512VL__"]),
            (InstructionSet::Avx2, &["__AVX2__"]),
            (InstructionSet::Sse2, &["__SSE2_MATH__"]),
            (InstructionSet::Neon, &["__AARCH64EL__", "__ARM_NEON"]),
        ];
        let holds = |names: &[&str]| ["__LP64__", "__linux__"].iter().chain(names).all(|name| defined(name));
        sets.into_iter().find(|(_, names)| holds(names)).map(|(instructions, _)| Self::new(instructions))
    }

    /// Whether it could fuse a multiplication with an addition, though the loop as it was written cannot. The host's
    /// vectorizer is then off, since gcc 12's fuses complex products whatever it is told.
    pub fn must_not_fuse(&self) -> bool {
        self.is_dispatched && self.instructions == InstructionSet::Avx512
    }

    /// False if a program that asks this machine for these instructions would be told no.
    pub fn may_run_here(&self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.is_dispatched {
            return is_x86_feature_detected!("avx2")
                && (self.instructions == InstructionSet::Avx2 || is_x86_feature_detected!("avx512vl"));
        }
        true
    }

    /// Whether elements so far apart are better shuffled out of whole vectors than loaded one by one.
    /// A race detector would report the elements between them.
    pub fn shuffles(&self, stride: i64, element: Type, lanes: usize, semantics: Semantics) -> bool {
        (element.bytes >= 4 || self.instructions != InstructionSet::Sse2)
            && (!semantics.detects_races || stride.abs() == 1)
            && (1..=(lanes as u64 / 2).min(4)).contains(&stride.unsigned_abs())
    }

    pub fn multiplies_pairs(&self) -> bool {
        self.instructions != InstructionSet::Neon
    }

    /// Whether we have one instruction for the minimum, and one for the maximum, of two such vectors.
    pub fn has_extremes(&self, element: Type, lanes: usize) -> bool {
        let fills_register = usize::from(element.bytes) * lanes >= 16;
        match self.instructions {
            InstructionSet::Avx512 => fills_register,
            InstructionSet::Avx2 => fills_register && (element.is_float() || element.bytes < 8),
            InstructionSet::Sse2 | InstructionSet::Neon => false,
        }
    }

    /// The lanes of a vector in code that computes in these types, if all of them have vectors.
    pub fn lanes(&self, types: impl IntoIterator<Item = Type>) -> Option<usize> {
        let size =
            |ty: Type| (ty.is_index() || [Type::FLOAT, Type::DOUBLE].contains(&ty)).then_some(ty.bytes);
        let widest = types.into_iter().try_fold(Type::INT.bytes, |widest, ty| Some(widest.max(size(ty)?)))?;
        Some(self.vector_bytes / usize::from(widest))
    }
}
