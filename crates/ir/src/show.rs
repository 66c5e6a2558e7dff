//! Values as a message shows them. That reads like C, and is never compiled.

use itertools::Itertools;

use super::{Access, Affine, Assign, Atom, Condition, Expr, ExprKind, Nest, Real, VarId};

type Names<'a> = &'a dyn Fn(VarId) -> String;

impl Affine {
    /// The text of the sum. Without a `Select` it is also isl's syntax.
    pub fn show(&self, name: Names) -> String {
        let list = |values: &[Affine]| values.iter().map(|value| value.show(name)).join(", ");
        let atoms = self.terms().sorted_by_key(|(_, factor)| *factor < 0).map(|(atom, factor)| {
            let text = match atom {
                Atom::Var(var) => name(*var),
                Atom::Floor(dividend, divisor) => format!("floor(({}) / {divisor})", dividend.show(name)),
                Atom::Min(values) => format!("min({})", list(values)),
                Atom::Max(values) => format!("max({})", list(values)),
                Atom::Select(select) => {
                    format!("({} ? {} : {})", select.0.show(name), select.1.show(name), select.2.show(name))
                }
            };
            (factor, if factor.abs() == 1 { text } else { format!("{}*{text}", factor.abs()) })
        });
        let constant = self.constant();
        let last =
            (constant != 0 || self.as_constant().is_some()).then(|| (constant, constant.abs().to_string()));
        atoms.chain(last).enumerate().fold(String::new(), |sum, (index, (factor, text))| {
            let sign = [["", "-"], [" + ", " - "]][usize::from(index > 0)][usize::from(factor < 0)];
            sum + sign + &text
        })
    }

    /// Two sums with positive factors, the first minus the second being this one.
    pub fn sides(&self) -> (Affine, Affine) {
        let positive = self.terms().filter(|(_, factor)| *factor > 0);
        let left =
            positive.fold(Affine::default(), |sum, (atom, factor)| sum + Affine::from(atom.clone()) * factor);
        (left.clone(), left - self)
    }
}

impl Condition {
    /// The text of the condition, which is also isl's syntax.
    pub fn show(&self, name: Names) -> String {
        let compare = |value: &Affine, symbol: &str| {
            let (left, right) = value.sides();
            format!("{} {symbol} {}", left.show(name), right.show(name))
        };
        match self {
            Self::NonNegative(value) => compare(value, ">="),
            Self::Zero(value) => compare(value, "="),
            Self::All(parts) if parts.is_empty() => "true".into(),
            Self::Any(parts) if parts.is_empty() => "false".into(),
            Self::All(parts) => parts.iter().map(|part| part.show(name)).join(" and "),
            Self::Any(parts) => format!("({})", parts.iter().map(|part| part.show(name)).join(" or ")),
        }
    }
}

impl Nest {
    pub fn names(&self) -> impl Fn(VarId) -> String {
        |var| self.vars[var].name.clone()
    }

    pub fn show_access(&self, access: &Access) -> String {
        let subscripts = access.subscripts.iter().map(|subscript| format!("[{}]", self.show_expr(subscript)));
        self.arrays[access.array].name.clone() + &subscripts.collect::<String>()
    }

    pub fn show_expr(&self, expr: &Expr) -> String {
        let operand = |inner: &Expr| match &inner.kind {
            ExprKind::Index(index) if index.as_atom().is_some() => self.show_expr(inner),
            ExprKind::Binary(..) | ExprKind::Select(_) | ExprKind::Index(_) | ExprKind::Test(_) => {
                format!("({})", self.show_expr(inner))
            }
            _ => self.show_expr(inner),
        };
        match &expr.kind {
            ExprKind::Integer(value) => value.to_string(),
            ExprKind::Real(Real::Narrow(bits)) => format!("{:?}", f64::from_bits(*bits)),
            ExprKind::Real(Real::Wide(text)) => text.clone(),
            ExprKind::Var(var) => self.vars[*var].name.clone(),
            ExprKind::Index(index) => index.show(&self.names()),
            ExprKind::Test(condition) => condition.show(&self.names()),
            ExprKind::Load(access) => self.show_access(access),
            ExprKind::Unary(op, inner) => format!("{}{}", op.symbol(), operand(inner)),
            ExprKind::Binary(op, sides) => {
                format!("{} {} {}", operand(&sides[0]), op.syntax().0, operand(&sides[1]))
            }
            ExprKind::Cast(inner) => format!("({}){}", expr.ty.name, operand(inner)),
            ExprKind::Select(parts) => {
                format!("{} ? {} : {}", operand(&parts[0]), operand(&parts[1]), operand(&parts[2]))
            }
            ExprKind::Call(function, arguments) => {
                format!(
                    "{}({})",
                    function.name,
                    arguments.iter().map(|argument| self.show_expr(argument)).join(", ")
                )
            }
        }
    }

    pub fn show_assign(&self, assign: &Assign) -> String {
        self.show_assign_by(assign, Self::show_expr)
    }

    pub fn show_assign_by(&self, assign: &Assign, show: fn(&Self, &Expr) -> String) -> String {
        let guard =
            assign.guard.as_ref().map_or(String::new(), |guard| format!("when ({}) ", show(self, guard)));
        format!("{guard}{} = {}", show(self, &self.load(assign.target.clone())), show(self, &assign.value))
    }
}
