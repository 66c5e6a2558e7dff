//! How the user's language writes what a message quotes. Nothing but messages may depend on it.

use itertools::Itertools;

use super::{Access, Addressing, Affine, ArrayId, BinaryOp, Class, Expr, ExprKind, Nest, Type, UnaryOp};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Notation {
    #[default]
    C,
    /// Subscripts begin at [`Array::lower_bounds`](super::Array::lower_bounds), and the first varies fastest.
    Fortran,
}

impl Notation {
    /// Such as `#pragma omp for`, or `!$omp do`.
    pub fn directive(self, words: &str) -> String {
        match self {
            Self::C => format!("#pragma {words}"),
            Self::Fortran => format!("!${words}"),
        }
    }

    /// What the user has typed, with its names as the front end spells them.
    pub fn fold_case(self, text: &str) -> String {
        match self {
            Self::C => text.into(),
            Self::Fortran => text.to_ascii_lowercase(),
        }
    }

    pub fn type_name(self, ty: Type) -> String {
        match (self, ty.class) {
            (Self::C, _) => ty.name.into(),
            (Self::Fortran, Class::Float) => format!("real({})", ty.bytes),
            (Self::Fortran, _) => format!("integer({})", ty.bytes),
        }
    }
}

impl Nest {
    /// A value in the user's language. [`Self::show_expr`] gives it as the IR has it.
    pub fn quote(&self, expr: &Expr) -> String {
        let call =
            |name: &str| format!("{name}({})", expr.operands().iter().map(|own| self.quote(own)).join(","));
        let operand = |inner: &Expr| match self.quote(inner) {
            text if text.contains(' ') => format!("({text})"),
            text => text,
        };
        match &expr.kind {
            _ if self.notation == Notation::C => self.show_expr(expr),
            ExprKind::Load(access) => self.quote_element(access, &Affine::clone).unwrap_or_else(|| {
                let array = &self.arrays[access.array];
                format!("{}{}", array.name, if array.is_scalar() { "" } else { "(...)" })
            }),
            ExprKind::Cast(inner) => self.quote(inner),
            ExprKind::Unary(UnaryOp::Negate, inner) => format!("-{}", operand(inner)),
            ExprKind::Unary(..) => call("not"),
            ExprKind::Binary(op, sides) => match intrinsic(*op) {
                Some(name) => call(name),
                None => format!("{} {} {}", operand(&sides[0]), operator(*op), operand(&sides[1])),
            },
            ExprKind::Select(parts) => {
                format!("merge({})", [1, 2, 0].map(|nth| self.quote(&parts[nth])).join(","))
            }
            ExprKind::Call(function, _) => call(function.name),
            _ => self.show_expr(expr),
        }
    }

    /// An element of an array whose lower bounds are known, as in `r(i-1,2)%x`. `evaluate` gets each affine subscript.
    pub fn quote_element(&self, access: &Access, evaluate: &dyn Fn(&Affine) -> Affine) -> Option<String> {
        let array = &self.arrays[access.array];
        let own = access.subscripts.get(..array.lower_bounds.len())?;
        if own.is_empty() || array.addressing != Addressing::Direct {
            return None;
        }
        let subscripts = own.iter().rev().zip(&array.lower_bounds).map(|(subscript, first)| match &subscript
            .kind
        {
            ExprKind::Index(index) => Expr::index(evaluate(&(index.clone() + first))),
            _ if first.as_constant() == Some(0) => subscript.clone(),
            ExprKind::Binary(BinaryOp::Subtract, sides)
                if self.quote(&sides[1]) == first.show(&self.names()) =>
            {
                sides[0].clone()
            }
            _ => Expr::binary(BinaryOp::Add, subscript.clone().cast(Type::LONG), Expr::index(first.clone())),
        });
        let whole = array.origin()?.to_string();
        let (name, component) =
            array.name.strip_prefix(&whole).map_or((&*array.name, ""), |rest| (&whole, rest));
        Some(format!(
            "{name}({}){component}",
            subscripts.map(|own| self.quote(&own).replace(' ', "")).join(",")
        ))
    }

    /// Which of an array's subscripts the user takes one of the IR's to be. Both count from 0.
    pub fn written_dimension(&self, array: ArrayId, dimension: usize, rank: usize) -> usize {
        let declared = Some(self.arrays[array].lower_bounds.len()).filter(|&own| own > 0).unwrap_or(rank);
        match self.notation {
            Notation::Fortran if dimension < declared => declared - 1 - dimension,
            _ => dimension,
        }
    }
}

/// The function that Fortran has for an operator of C.
fn intrinsic(op: BinaryOp) -> Option<&'static str> {
    Some(match op {
        BinaryOp::Remainder => "mod",
        BinaryOp::ShiftLeft => "shiftl",
        BinaryOp::ShiftRight => "shiftr",
        BinaryOp::BitAnd => "iand",
        BinaryOp::BitXor => "ieor",
        BinaryOp::BitOr => "ior",
        _ => return None,
    })
}

fn operator(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Unequal => "/=",
        BinaryOp::And => ".and.",
        BinaryOp::Or => ".or.",
        _ => op.syntax().0,
    }
}
