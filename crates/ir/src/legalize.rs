//! Legalization: operations in terms of simpler ones, for the machines that have no instruction for them.

use itertools::Itertools;

use super::{BinaryOp, Expr, ExprKind, Reason, VarId};

/// Spelling out repeats operands, so a nest of such operations grows exponentially.
const MAX_OPERATIONS: usize = 50_000;

/// Rewrites the outermost operation, if the machine lacks it.
type Spelling<'a> = &'a dyn Fn(&Expr) -> Option<Expr>;

impl Expr {
    /// A call of `abs`, `fmin` or `fmax` as a `?:`. Of two zeros it gives the second, as the host does.
    pub fn as_choice(&self) -> Option<Self> {
        use BinaryOp::*;
        let ExprKind::Call(function, arguments) = &self.kind else { return None };
        let (x, y) = (arguments.first()?, arguments.last()?);
        let with = |op, left: &Self, right: &Self| Self::binary(op, left.clone(), right.clone());
        let extreme = |better| {
            Self::select(Self::binary(Or, with(better, x, y), with(Unequal, y, y)), x.clone(), y.clone())
        };
        let zero = Self::number(0, self.ty);
        match function.name {
            "abs" => Some(Self::select(with(Less, x, &zero), with(Subtract, &zero, x), x.clone())),
            "fmin" => Some(extreme(Less)),
            "fmax" => Some(extreme(Greater)),
            _ => None,
        }
    }

    pub fn check_size_spelled_out(&self, spell: Spelling) -> Result<(), Reason> {
        let what = "operations once its calls are spelled out";
        match self.size_spelled_out(spell, &|_| 1) {
            ..=MAX_OPERATIONS => Ok(()),
            _ => Err(Reason::TooLarge { what, limit: MAX_OPERATIONS }),
        }
    }

    /// The size after expansion, found without building it: each operation is expanded with placeholders for its
    /// operands.
    fn size_spelled_out(&self, spell: Spelling, size_of_leaf: &dyn Fn(&Self) -> usize) -> usize {
        let sizes =
            self.operands().iter().map(|operand| operand.size_spelled_out(spell, size_of_leaf)).collect_vec();
        let operand = |nth: usize| match &self.operands()[nth] {
            constant if sizes[nth] <= 2 && constant.vars().is_empty() => constant.clone(),
            other => Self::new(ExprKind::Var(VarId::new(nth)), other.ty),
        };
        let outline = match self.kind {
            _ if sizes.is_empty() => return size_of_leaf(self),
            ExprKind::Call(function, _) => {
                Some(Self::call(function, (0..sizes.len()).map(operand).collect(), self.ty))
            }
            ExprKind::Binary(op, _) => Some(Self::binary(op, operand(0), operand(1))),
            ExprKind::Cast(_) => Some(operand(0).cast(self.ty)),
            _ => None,
        };
        let size_of_operand =
            |leaf: &Self| if let ExprKind::Var(nth) = leaf.kind { sizes[nth.index()] } else { 1 };
        match outline.and_then(|outline| spell(&outline)) {
            Some(simpler) => simpler.size_spelled_out(spell, &size_of_operand),
            None => sizes.iter().copied().fold(1, usize::saturating_add),
        }
    }
}
