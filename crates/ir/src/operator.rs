//! C's operators.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

impl UnaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Negate => "-",
            Self::Not => "!",
            Self::Complement => "~",
        }
    }
}

impl BinaryOp {
    pub const ALL: [Self; 18] = {
        use BinaryOp::*;
        [
            Multiply, Divide, Remainder, Add, Subtract, ShiftLeft, ShiftRight, Less, Greater, AtMost,
            AtLeast, Equal, Unequal, BitAnd, BitXor, BitOr, And, Or,
        ]
    };

    /// The spelling in C, and how tightly it binds there.
    pub fn syntax(self) -> (&'static str, u8) {
        match self {
            Self::Multiply => ("*", 10),
            Self::Divide => ("/", 10),
            Self::Remainder => ("%", 10),
            Self::Add => ("+", 9),
            Self::Subtract => ("-", 9),
            Self::ShiftLeft => ("<<", 8),
            Self::ShiftRight => (">>", 8),
            Self::Less => ("<", 7),
            Self::Greater => (">", 7),
            Self::AtMost => ("<=", 7),
            Self::AtLeast => (">=", 7),
            Self::Equal => ("==", 6),
            Self::Unequal => ("!=", 6),
            Self::BitAnd => ("&", 5),
            Self::BitXor => ("^", 4),
            Self::BitOr => ("|", 3),
            Self::And => ("&&", 2),
            Self::Or => ("||", 1),
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(
            self,
            Self::Less | Self::Greater | Self::AtMost | Self::AtLeast | Self::Equal | Self::Unequal
        )
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::And | Self::Or)
    }

    /// Whether it gives one or zero.
    pub fn is_test(self) -> bool {
        self.is_comparison() || self.is_logical()
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }
}
