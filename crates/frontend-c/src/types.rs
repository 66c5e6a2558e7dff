//! Questions about rucc's types.

use ir::{Class, Reason, Type};
use rucc_sema::{DeclId, ExprId};
use rucc_types::{ArrayLen, FloatKind, Qualifiers, RecordKind, TypeId, TypeKind, float_width, int_width};

use super::Unit;

impl Unit<'_> {
    pub(super) fn kind(&self, ty: TypeId) -> TypeKind {
        self.types.kind(self.types.canonical(ty))
    }

    pub(super) fn is_qualified(&self, ty: TypeId, qualifier: Qualifiers) -> bool {
        self.types.object_quals(self.types.canonical(ty)).has(qualifier)
    }

    /// The IR's type for an integer or real floating type.
    pub(super) fn arithmetic(&self, ty: TypeId) -> Option<Type> {
        let (class, bits, name) = match self.kind(ty) {
            TypeKind::Bool => return Some(Type::BOOL),
            TypeKind::Enum(id) => return self.arithmetic(self.types.enum_info(id).underlying?),
            TypeKind::Int(kind) => {
                let is_signed = kind.is_signed(self.target.char_is_signed);
                let class = if is_signed { Class::Signed } else { Class::Unsigned };
                (class, int_width(kind, &self.target), kind.as_str())
            }
            TypeKind::Float(FloatKind::Float128) if self.source.predefined.has("__clang__") => {
                (Class::Float, 128, "__float128")
            }
            TypeKind::Float(kind) if kind != FloatKind::Float16 && !kind.is_decimal() => {
                (Class::Float, float_width(kind, &self.target), kind.as_str())
            }
            _ => return None,
        };
        Some(Type::new(class, (bits / 8) as u8, name))
    }

    pub(super) fn is_ordered(&self, ty: TypeId) -> bool {
        self.is_qualified(ty, Qualifiers::VOLATILE) || matches!(self.kind(ty), TypeKind::Atomic(_))
    }

    /// The IR's type for a scalar that may be read and written freely.
    pub(super) fn plain_type(&self, ty: TypeId) -> Result<Type, Reason> {
        if self.is_ordered(ty) {
            return Err(Reason::Volatile("an object".into()));
        }
        if self.types.may_alias(ty) || self.types.align_override(ty).is_some() {
            return Err(Reason::Unsupported("a type with its own aliasing or alignment"));
        }
        self.arithmetic(ty).ok_or_else(|| self.unsupported_type(ty))
    }

    pub(super) fn unsupported_type(&self, ty: TypeId) -> Reason {
        Reason::Unsupported(match self.kind(ty) {
            TypeKind::Pointer(_) => "a pointer as a value",
            TypeKind::Record(_) => "a whole struct or union as a value",
            TypeKind::Complex(_) => "a complex number",
            TypeKind::Vector { .. } => "a vector type",
            _ => "an unusual type",
        })
    }

    pub(super) fn is_pointer_type(&self, ty: TypeId) -> bool {
        matches!(self.kind(ty), TypeKind::Pointer(_))
    }

    pub(super) fn is_pointer(&self, expr: ExprId) -> bool {
        self.is_pointer_type(self.tree[expr].ty)
    }

    /// What a pointer points at, or an array holds.
    pub(super) fn referent(&self, ty: TypeId) -> Option<TypeId> {
        match self.kind(ty) {
            TypeKind::Pointer(inner) | TypeKind::Array { elem: inner, .. } => Some(inner),
            _ => None,
        }
    }

    /// The lengths that are constants, and the type of the elements.
    pub(super) fn dimensions(&self, mut ty: TypeId) -> (Vec<Option<i64>>, TypeId) {
        let mut lengths = Vec::new();
        while let TypeKind::Array { elem, len } = self.kind(ty) {
            lengths.push(if let ArrayLen::Fixed(length) = len { Some(length as i64) } else { None });
            ty = elem;
        }
        (lengths, ty)
    }

    /// Whether two pointers differ in no more than `const`.
    pub(super) fn point_alike(&self, first: ExprId, second: ExprId) -> bool {
        self.is_pointer(first) && self.are_alike(self.tree[first].ty, self.tree[second].ty)
    }

    pub(super) fn are_alike(&self, first: TypeId, second: TypeId) -> bool {
        self.is_ordered(first) == self.is_ordered(second)
            && match (self.kind(first), self.kind(second)) {
                (TypeKind::Pointer(a), TypeKind::Pointer(b)) => self.are_alike(a, b),
                (TypeKind::Array { elem: a, len }, TypeKind::Array { elem: b, len: other }) => {
                    len == other && self.are_alike(a, b)
                }
                (a, b) => a == b,
            }
    }

    /// False for a pointer to a VLA, whose rows may be declared with another length than the caller's.
    pub(super) fn has_fixed_rows(&self, ty: TypeId) -> bool {
        match self.kind(ty) {
            TypeKind::Pointer(inner) | TypeKind::Array { elem: inner, len: ArrayLen::Fixed(_) } => {
                self.has_fixed_rows(inner)
            }
            TypeKind::Array { .. } => false,
            _ => true,
        }
    }

    pub(super) fn size_of(&self, ty: TypeId) -> Result<i64, Reason> {
        let layout = rucc_types::layout(&self.types, ty, &self.target);
        layout.map(|layout| layout.size as i64).map_err(|_| Reason::Unsupported("a struct of variable size"))
    }

    /// The name, type and offset of a plain member of a struct.
    pub(super) fn field(&self, record: TypeId, index: u32) -> Result<(&str, TypeId, i64), Reason> {
        let TypeKind::Record(id) = self.kind(record) else { return Err(Reason::Unreadable) };
        let info = self.types.record_info(id);
        let field = &info.fields[index as usize];
        let natural =
            rucc_types::layout(&self.types, field.ty, &self.target).map_or(1, |layout| layout.align);
        match field.name {
            _ if self.is_ordered(record) => Err(Reason::Volatile("a struct".into())),
            _ if info.kind == RecordKind::Union => Err(Reason::Unsupported("a union")),
            _ if info.reverse => Err(Reason::Unsupported("a struct with its own byte order")),
            _ if field.bits.is_some() => Err(Reason::Unsupported("a bit-field")),
            _ if field.align < natural => Err(Reason::Unsupported("a packed struct")),
            Some(name) => Ok((self.names.resolve(name), field.ty, field.offset as i64)),
            None => Err(Reason::Unsupported("a member without a name")),
        }
    }

    pub(super) fn is_prototyped(&self, function: DeclId) -> bool {
        matches!(self.kind(self.tree[function].ty), TypeKind::Function(id) if self.types.signature(id).prototyped)
    }

    /// None for `void`.
    pub(super) fn returned_type(&self, function: DeclId) -> Option<TypeId> {
        let TypeKind::Function(id) = self.kind(self.tree[function].ty) else { return None };
        Some(self.types.signature(id).ret).filter(|&ty| !matches!(self.kind(ty), TypeKind::Void))
    }
}
