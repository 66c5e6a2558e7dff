//! isl's code generator, with its output copied into plain Rust values.

use itertools::Itertools;

use super::sets::{UnionMap, Value};
use super::{Dim, Error, Result, Set, Space};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Max,
    Min,
    Negate,
    Add,
    Subtract,
    Multiply,
    /// Rounds toward negative infinity.
    Divide,
    /// Never negative.
    Modulo,
    Select,
    Equal,
    AtMost,
    Less,
    AtLeast,
    Greater,
    Call,
}

#[derive(Debug, Clone)]
pub enum AstExpr {
    Integer(i64),
    Name(String),
    Apply(Operator, Vec<AstExpr>),
}

/// The tests around a piece of generated code, each with the outcome that leads there.
pub type Path = Vec<(AstExpr, bool)>;

#[derive(Debug, Clone)]
pub enum AstNode {
    For {
        start: AstExpr,
        condition: AstExpr,
        step: AstExpr,
    },
    /// One point of the set, by its coordinates.
    Point(Vec<AstExpr>),
}

object!(Build, isl_ast_build_copy, isl_ast_build_free);
object!(Node, isl_ast_node_copy, isl_ast_node_free);
object!(NodeList, isl_ast_node_list_copy, isl_ast_node_list_free);
object!(Expr, isl_ast_expr_copy, isl_ast_expr_free);
object!(Piecewise, isl_pw_aff_copy, isl_pw_aff_free);
object!(Id, isl_id_copy, isl_id_free);

methods!(Set {
    fn build(take self) -> Build = isl_ast_build_from_context;
    fn space(keep self) -> Space = isl_set_get_space;
    fn with_parameters_of(take self, take space: Space) -> Set = isl_set_align_params;
    fn maximum(take self, plain position: u32) -> Piecewise = isl_set_dim_max;
});

methods!(Build {
    fn with_options(take self, take options: UnionMap) -> Build = isl_ast_build_set_options;
    fn node(keep self, take schedule: UnionMap) -> Node = isl_ast_build_node_from_schedule_map;
    fn test(keep self, take set: Set) -> Expr = isl_ast_build_expr_from_set;
    fn value(keep self, take value: Piecewise) -> Expr = isl_ast_build_expr_from_pw_aff;
});

methods!(Node {
    fn kind(keep self) -> u32 = isl_ast_node_get_type;
    fn start(keep self) -> Expr = isl_ast_node_for_get_init;
    fn while_(keep self) -> Expr = isl_ast_node_for_get_cond;
    fn step(keep self) -> Expr = isl_ast_node_for_get_inc;
    fn condition(keep self) -> Expr = isl_ast_node_if_get_cond;
    fn then(keep self) -> Node = isl_ast_node_if_get_then_node;
    fn has_otherwise(keep self) -> bool = isl_ast_node_if_has_else_node;
    fn otherwise(keep self) -> Node = isl_ast_node_if_get_else_node;
    fn children(keep self) -> NodeList = isl_ast_node_block_get_children;
    fn call(keep self) -> Expr = isl_ast_node_user_get_expr;
});

methods!(NodeList {
    fn len(keep self) -> u32 = isl_ast_node_list_size;
    fn get(keep self, plain index: u32) -> Node = isl_ast_node_list_get_at;
});

methods!(Expr {
    fn kind(keep self) -> u32 = isl_ast_expr_get_type;
    fn value(keep self) -> Value = isl_ast_expr_int_get_val;
    fn id(keep self) -> Id = isl_ast_expr_id_get_id;
    fn operator(keep self) -> u32 = isl_ast_expr_op_get_type;
    fn arity(keep self) -> u32 = isl_ast_expr_op_get_n_arg;
    fn argument(keep self, plain index: u32) -> Expr = isl_ast_expr_op_get_arg;
});

methods!(Id {
    fn name(keep self) -> String = isl_id_get_name;
});

impl Set {
    /// Code that visits the set, given that the parameters lie in `known`. It stops at the header of
    /// the first loop, which covers all disjuncts together.
    pub fn scan(&self, known: &Set) -> Result<Vec<(Path, AstNode)>> {
        let (set, known) = self.aligned(known)?;
        let identity = set.identity()?;
        let dimensions = self.dimensions(Dim::Out)?;
        let names: Vec<_> = (0..dimensions).map(|index| format!("x{index}")).collect();
        let options = UnionMap::parse(&self.context, &format!("{{ [{}] -> atomic[d] }}", names.join(",")))?;
        let schedule = identity.named(Dim::In, c"point")?.to_union()?;
        known.build()?.with_options(&options)?.node(&schedule)?.leaves(vec![])
    }

    /// The greatest value of a dimension, wherever the set has a point.
    pub fn greatest(&self, position: u32) -> Result<AstExpr> {
        self.parameters()?.build()?.value(&self.maximum(position)?)?.copy_out()
    }

    /// A test that the parameters lie in this set, given that they lie in `known`.
    pub fn membership(&self, known: &Set) -> Result<AstExpr> {
        let (set, known) = self.aligned(known)?;
        known.build()?.test(&set)?.copy_out()
    }

    /// Both sets with the same parameters in the same order. Otherwise the builder mixes them up in divisions.
    fn aligned(&self, known: &Set) -> Result<(Set, Set)> {
        let set = self.with_parameters_of(&known.space()?)?;
        Ok((set.clone(), known.with_parameters_of(&set.space()?)?))
    }
}

impl Node {
    /// The loops and points in it, which `path` leads to.
    fn leaves(&self, path: Path) -> Result<Vec<(Path, AstNode)>> {
        // The numbers are those of `isl_ast_node_type`.
        let leaf = match self.kind()? {
            1 => AstNode::For {
                start: self.start()?.copy_out()?,
                condition: self.while_()?.copy_out()?,
                step: self.step()?.copy_out()?,
            },
            2 => {
                let test = self.condition()?.copy_out()?;
                let arm = |arm: Node, holds| arm.leaves([&path[..], &[(test.clone(), holds)]].concat());
                let otherwise = if self.has_otherwise()? { arm(self.otherwise()?, false)? } else { vec![] };
                return Ok([arm(self.then()?, true)?, otherwise].concat());
            }
            3 => {
                let children = self.children()?;
                let each = (0..children.len()?).map(|at| children.get(at)?.leaves(path.clone()));
                return each.flatten_ok().collect();
            }
            _ => match self.call()?.copy_out()? {
                AstExpr::Apply(Operator::Call, arguments) => AstNode::Point(arguments[1..].to_vec()),
                _ => return Err(Error::Failed("a statement that is no call")),
            },
        };
        Ok(vec![(path, leaf)])
    }
}

impl Expr {
    fn copy_out(&self) -> Result<AstExpr> {
        use Operator::*;
        // In the order of `isl_ast_expr_op_type`. isl's exact and non-negative divisions agree with
        // the flooring one, and its truncating remainder is only ever compared with zero.
        const OPERATORS: [Operator; 23] = [
            And, And, Or, Or, Max, Min, Negate, Add, Subtract, Multiply, Divide, Divide, Divide, Modulo,
            Modulo, Select, Select, Equal, AtMost, Less, AtLeast, Greater, Call,
        ];
        Ok(match self.kind()? {
            0 => AstExpr::Apply(
                *OPERATORS.get(self.operator()? as usize).ok_or(Error::Failed("an unknown operator"))?,
                (0..self.arity()?).map(|at| self.argument(at)?.copy_out()).collect::<Result<_>>()?,
            ),
            1 => AstExpr::Name(self.id()?.name()?),
            _ => AstExpr::Integer(self.value()?.integer()?),
        })
    }
}
