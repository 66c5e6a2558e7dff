//! The processor that the host compiler targets.

use ir::{Semantics, Type};

/// In bytes.
pub const CACHE_LINE: usize = 64;

/// The instruction sets that the CPU target has run-time support for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstructionSet {
    Sse2,
    Avx2,
    Avx512,
    Neon,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cpu {
    pub instructions: InstructionSet,
    pub vector_bytes: usize,
    pub vector_registers: usize,
    /// Of one core, in bytes. These are the least that processors with these instructions commonly have.
    pub level1_cache: usize,
    pub level2_cache: usize,
    pub level3_cache: usize,
    /// The bytes that it delivers to one core in a cycle.
    pub level3_bandwidth: usize,
}

impl Cpu {
    /// The machine that the host compiler targets, by the macros that it defines.
    pub fn from_macros(defined: &dyn Fn(&str) -> bool) -> Option<Self> {
        let all = |names: &[&str]| {
            defined("__LP64__") && defined("__linux__") && names.iter().all(|name| defined(name))
        };
        let (instructions, vector_bytes, vector_registers, level2_kib) =
            if all(&["__AVX512F__", "__AVX512DQ__", "__AVX512BW__", "__AVX512VL__"]) {
                (InstructionSet::Avx512, 64, 32, 1024)
            } else if all(&["__AVX2__"]) {
                (InstructionSet::Avx2, 32, 16, 512)
            } else if all(&["__SSE2_MATH__"]) {
                (InstructionSet::Sse2, 16, 16, 512)
            } else if all(&["__AARCH64EL__", "__ARM_NEON"]) {
                (InstructionSet::Neon, 16, 32, 512)
            } else {
                return None;
            };
        Some(Self {
            instructions,
            vector_bytes,
            vector_registers,
            level1_cache: 32 << 10,
            level2_cache: level2_kib << 10,
            level3_cache: 2 << 20,
            level3_bandwidth: 16,
        })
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
