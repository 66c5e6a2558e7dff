//! C's arithmetic types, on the LP64 targets that we support.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
}

/// Types of one class and size still differ by name, since the host compiler's alias analysis
/// tells `long` from `long long`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    pub class: Class,
    pub bytes: u8,
    pub name: &'static str,
}

impl Type {
    pub const BOOL: Self = Self::new(Class::Bool, 1, "_Bool");
    pub const INT: Self = Self::signed(4);
    pub const LONG: Self = Self::signed(8);
    pub const FLOAT: Self = Self::new(Class::Float, 4, "float");
    pub const DOUBLE: Self = Self::new(Class::Float, 8, "double");
    pub const LONG_DOUBLE: Self = Self::new(Class::Float, 16, "long double");

    pub const fn new(class: Class, bytes: u8, name: &'static str) -> Self {
        Self { class, bytes, name }
    }

    pub const fn signed(bytes: u8) -> Self {
        let names = ["signed char", "short", "int", "long", "__int128"];
        Self::new(Class::Signed, bytes, names[bytes.ilog2() as usize])
    }

    pub const fn unsigned(bytes: u8) -> Self {
        let names = ["unsigned char", "unsigned short", "unsigned int", "unsigned long", "unsigned __int128"];
        Self::new(Class::Unsigned, bytes, names[bytes.ilog2() as usize])
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// Whether the type can count iterations or index an array.
    pub fn is_index(self) -> bool {
        matches!(self.class, Class::Signed | Class::Unsigned) && self.bytes <= 8
    }

    /// The least and greatest value of an integer type of at most 64 bits.
    pub fn range(self) -> (i128, i128) {
        let bits = u32::from(self.bytes.min(8)) * 8;
        match self.class {
            Class::Bool => (0, 1),
            Class::Unsigned => (0, (1 << bits) - 1),
            Class::Signed | Class::Float => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
        }
    }

    pub fn holds(self, value: i128) -> bool {
        (self.range().0..=self.range().1).contains(&value)
    }

    /// The type that C computes in when it adds one to a value of this type.
    pub fn promoted(self) -> Self {
        if !self.is_float() && self.bytes < 4 { Self::INT } else { self }
    }
}
