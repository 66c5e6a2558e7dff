// Writes a function's GIMPLE as the JSON that `src/export.rs` describes. It changes nothing and decides nothing.
#pragma once

#include "gcc.h"

class Exporter {
public:
  explicit Exporter(FILE *to) : out(to) {}

  // The variables in memory, by the numbers that the text gives them.
  auto_vec<tree> objects;

  void write(function *body) {
    put("\"symbol\":");
    string(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(body->decl)));
    fprintf(out, ",\"for_speed\":%s,\"blocks\":[", truth(optimize_function_for_speed_p(body)));
    Commas blocks{out};
    basic_block each = nullptr;
    FOR_EACH_BB_FN(each, body) {
      blocks.next();
      block(each);
    }
    fprintf(out, "],\"entry\":%d,\"parameters\":[", single_succ(ENTRY_BLOCK_PTR_FOR_FN(body))->index);
    Commas parameters{out};
    const auto parameter = [&](tree own) {
      parameters.next();
      tree value = ssa_default_def(body, own);
      fprintf(out, value != nullptr ? "%u" : "null", value != nullptr ? SSA_NAME_VERSION(value) : 0);
    };
    for (tree own = DECL_ARGUMENTS(body->decl); own != nullptr; own = DECL_CHAIN(own))
      parameter(own);
    if (body->static_chain_decl != nullptr)
      parameter(body->static_chain_decl);
    put("],\"names\":[");
    Commas names{out};
    for (tree own : *SSANAMES(body)) {
      names.next();
      name(own);
    }
    put("],\"objects\":[");
    Commas declared{out};
    for (tree own : objects) {
      declared.next();
      object(own);
    }
    put("],\"strings\":[");
    Commas known{out};
    for (const char *own : strings) {
      known.next();
      string(own);
    }
    put("]");
  }

  void string(const char *text) {
    put("\"");
    for (; *text != 0; text++) {
      const auto letter = static_cast<unsigned char>(*text);
      fprintf(out, letter < ' ' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c", letter);
    }
    put("\"");
  }

private:
  struct Commas {
    FILE *out;
    int count = 0;
    void next() { fputs(count++ != 0 ? "," : "", out); }
  };

  FILE *out;
  auto_vec<const char *> strings;
  hash_map<const char *, unsigned> string_numbers;
  hash_map<tree, unsigned> object_numbers;

  void put(const char *text) { fputs(text, out); }
  static const char *truth(bool value) { return value ? "true" : "false"; }
  static const char *spelling(tree declaration) {
    return declaration != nullptr && DECL_NAME(declaration) != nullptr ? IDENTIFIER_POINTER(DECL_NAME(declaration)) : "";
  }

  template <typename T> static unsigned number(T value, hash_map<T, unsigned> &numbers, auto_vec<T> &all) {
    bool is_known = false;
    unsigned &own = numbers.get_or_insert(value, &is_known);
    if (!is_known) {
      own = all.length();
      all.safe_push(value);
    }
    return own;
  }

  void constant_or_null(tree value) {
    if (value != nullptr && tree_fits_shwi_p(value))
      fprintf(out, "%ld", tree_to_shwi(value));
    else
      put("null");
  }

  void type(tree of) {
    const long bytes = COMPLETE_TYPE_P(of) ? int_size_in_bytes(of) : -1;
    const auto is_ieee = [](tree real) { return TYPE_MODE(real) == SFmode || TYPE_MODE(real) == DFmode; };
    if (TREE_CODE(of) == BOOLEAN_TYPE && bytes <= 8)
      fprintf(out, "{\"Logical\":%ld}", bytes);
    else if (INTEGRAL_TYPE_P(of) && bytes <= 8 && TYPE_PRECISION(of) == bytes * BITS_PER_UNIT)
      fprintf(out, "{\"%s\":%ld}", TYPE_UNSIGNED(of) ? "Unsigned" : "Signed", bytes);
    else if (SCALAR_FLOAT_TYPE_P(of) && is_ieee(of))
      fprintf(out, "{\"Real\":%ld}", bytes);
    else if (COMPLEX_FLOAT_TYPE_P(of) && is_ieee(TREE_TYPE(of)))
      fprintf(out, "{\"Complex\":%ld}", bytes / 2);
    else if (POINTER_TYPE_P(of))
      fprintf(out, "{\"Pointer\":{\"restrict\":%s,\"reference\":%s}}", truth(TYPE_RESTRICT(of)),
              truth(TREE_CODE(of) == REFERENCE_TYPE));
    else if (TREE_CODE(of) == ARRAY_TYPE) {
      put("{\"Array\":");
      type(TREE_TYPE(of));
      put("}");
    } else
      put("\"Other\"");
  }

  // gfortran's arrays are flat, and keep their declared bounds in a nested type for the debugger.
  void bounds(tree array) {
    tree declared = TYPE_NAME(array);
    tree nested = declared != nullptr && TREE_CODE(declared) == TYPE_DECL ? DECL_ORIGINAL_TYPE(declared) : nullptr;
    Commas commas{out};
    for (; nested != nullptr && TREE_CODE(nested) == ARRAY_TYPE && !TYPE_STRING_FLAG(nested) && TYPE_DOMAIN(nested) != nullptr;
         nested = TREE_TYPE(nested)) {
      commas.next();
      put("[");
      constant_or_null(TYPE_MIN_VALUE(TYPE_DOMAIN(nested)));
      put(",");
      constant_or_null(TYPE_MAX_VALUE(TYPE_DOMAIN(nested)));
      put("]");
    }
  }

  // Those of a dummy argument or an automatic array go with the type of the pointer to it.
  static tree declared_type(tree array) {
    const bool is_pointee = TREE_CODE(array) == MEM_REF && TYPE_NAME(TREE_TYPE(array)) == nullptr;
    return TREE_TYPE(is_pointee ? TREE_OPERAND(array, 0) : array);
  }

  void field(const char *text, long offset, tree record, tree ty) {
    put(",{\"Field\":{\"name\":");
    string(text);
    // gfortran marks the types of its descriptors with this flag.
    fprintf(out, ",\"offset\":%ld,\"in_union\":%s,\"in_descriptor\":%s,\"is_restrict\":%s}}", offset,
            truth(TREE_CODE(record) == UNION_TYPE), truth(lang_GNU_Fortran() && TYPE_LANG_FLAG_1(record)), truth(TYPE_RESTRICT(ty)));
  }

  static bool has_fixed_place(tree member) {
    return !DECL_BIT_FIELD(member) && TREE_CODE(DECL_FIELD_OFFSET(member)) == INTEGER_CST;
  }

  // From the base outward.
  void steps(tree reference) {
    const tree_code code = TREE_CODE(reference);
    if (handled_component_p(reference))
      steps(TREE_OPERAND(reference, 0));
    if (code == COMPONENT_REF && has_fixed_place(TREE_OPERAND(reference, 1))) {
      tree member = TREE_OPERAND(reference, 1);
      field(spelling(member), int_byte_position(member), DECL_CONTEXT(member), TREE_TYPE(member));
    } else if (code == REALPART_EXPR || code == IMAGPART_EXPR) {
      tree part = TREE_TYPE(reference);
      field(code == REALPART_EXPR ? "re" : "im", code == REALPART_EXPR ? 0 : int_size_in_bytes(part), part, part);
    } else if (code == ARRAY_REF && tree_fits_shwi_p(array_ref_low_bound(reference)) &&
               int_size_in_bytes(TREE_TYPE(reference)) > 0) {
      tree array = TREE_TYPE(TREE_OPERAND(reference, 0));
      put(",{\"Index\":{\"index\":");
      operand(TREE_OPERAND(reference, 1));
      fprintf(out, ",\"first\":%ld,\"step\":%ld,\"bytes\":", tree_to_shwi(array_ref_low_bound(reference)),
              int_size_in_bytes(TREE_TYPE(reference)));
      constant_or_null(TYPE_SIZE_UNIT(array));
      put(",\"bounds\":[");
      bounds(declared_type(TREE_OPERAND(reference, 0)));
      put("]}}");
    } else if (code == MEM_REF) {
      put("{\"Pointee\":{\"pointer\":");
      operand(TREE_OPERAND(reference, 0));
      fprintf(out, ",\"offset\":%ld,\"bytes\":", int_cst_value(TREE_OPERAND(reference, 1)));
      constant_or_null(TYPE_SIZE_UNIT(TREE_TYPE(reference)));
      put("}}");
    } else if (code == CONST_DECL && DECL_INITIAL(reference) != nullptr) {
      put("{\"Constant\":");
      operand(DECL_INITIAL(reference));
      put("}");
    } else if (code == SSA_NAME) {
      fprintf(out, "{\"Value\":%u}", SSA_NAME_VERSION(reference));
    } else if ((code == VAR_DECL && !DECL_HARD_REGISTER(reference)) || code == PARM_DECL || code == RESULT_DECL) {
      fprintf(out, "{\"Object\":%u}", number(reference, object_numbers, objects));
    } else {
      put(handled_component_p(reference) ? ",\"Other\"" : "\"Other\"");
    }
  }

  void memory(const char *kind, tree reference) {
    fprintf(out, "{\"%s\":{\"volatile\":%s,\"ty\":", kind, truth(TREE_THIS_VOLATILE(reference)));
    type(TREE_TYPE(reference));
    put(",\"bytes\":");
    constant_or_null(TYPE_SIZE_UNIT(TREE_TYPE(reference)));
    put(",\"steps\":[");
    steps(reference);
    put("]}}");
  }

  void operand(tree value) {
    const tree_code code = value != nullptr ? TREE_CODE(value) : ERROR_MARK;
    if (code == SSA_NAME) {
      fprintf(out, "{\"Name\":%u}", SSA_NAME_VERSION(value));
    } else if (code == INTEGER_CST || code == REAL_CST) {
      // A double holds a float exactly.
      long halves[2] = {};
      if (code == REAL_CST)
        real_to_target(halves, TREE_REAL_CST_PTR(value), DFmode);
      const unsigned long bits = (halves[0] & 0xffffffffUL) | static_cast<unsigned long>(halves[1]) << 32;
      fprintf(out, "{\"Constant\":[%ld,", static_cast<long>(code == REAL_CST ? bits : TREE_INT_CST_LOW(value)));
      type(TREE_TYPE(value));
      put("]}");
    } else if (code == COMPLEX_CST) {
      put("{\"Pair\":[");
      operand(TREE_REALPART(value));
      put(",");
      operand(TREE_IMAGPART(value));
      put("]}");
    } else if (code == ADDR_EXPR) {
      memory("Address", TREE_OPERAND(value, 0));
    } else if (code == CONSTRUCTOR && CONSTRUCTOR_NELTS(value) == 0) {
      put(TREE_CLOBBER_P(value) ? "\"Clobber\"" : "\"Zeros\"");
    } else if (code != ERROR_MARK && (DECL_P(value) || REFERENCE_CLASS_P(value))) {
      memory("Memory", value);
    } else {
      put("\"Other\"");
    }
  }

  // With the procedure that it was written in, which may have been inlined.
  void location(const gimple *statement) {
    tree owner = DECL_ORIGIN(current_function_decl);
    for (tree scope = gimple_block(statement); scope != nullptr && TREE_CODE(scope) == BLOCK; scope = BLOCK_SUPERCONTEXT(scope))
      if (BLOCK_ABSTRACT_ORIGIN(scope) != nullptr && TREE_CODE(BLOCK_ABSTRACT_ORIGIN(scope)) == FUNCTION_DECL) {
        owner = BLOCK_ABSTRACT_ORIGIN(scope);
        break;
      }
    const expanded_location place = expand_location(gimple_location(statement));
    const unsigned file = number(place.file != nullptr ? place.file : "", string_numbers, strings);
    fprintf(out, "\"at\":{\"file\":%u,\"line\":%d,\"procedure\":%u}", file, place.line, number(spelling(owner), string_numbers, strings));
  }

  void call(gcall *statement, Commas &commas) {
    for (unsigned nth = 0; nth < gimple_call_num_args(statement); nth++) {
      commas.next();
      operand(gimple_call_arg(statement, nth));
    }
    // A contained procedure reaches its host's variables through this.
    if (gimple_call_chain(statement) != nullptr) {
      commas.next();
      operand(gimple_call_chain(statement));
    }
    tree callee = gimple_call_fndecl(statement);
    put("],\"code\":{\"Call\":{\"callee\":");
    string(gimple_call_internal_p(statement) ? internal_fn_name(gimple_call_internal_fn(statement)) : spelling(callee));
    const bool is_own = callee != nullptr && cgraph_node::get(callee) != nullptr && decl_binds_to_current_def_p(callee);
    put(is_own ? ",\"symbol\":" : ",\"symbol\":null");
    if (is_own)
      string(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(callee)));
    fprintf(out, ",\"is_builtin\":%s}}", truth(gimple_call_internal_p(statement) || (callee != nullptr && fndecl_built_in_p(callee))));
  }

  void cases(gswitch *statement) {
    operand(gimple_switch_index(statement));
    put("],\"code\":{\"Switch\":[");
    Commas commas{out};
    for (unsigned nth = 1; nth < gimple_switch_num_labels(statement); nth++) {
      tree label = gimple_switch_label(statement, nth);
      commas.next();
      fprintf(out, "{\"least\":%ld,\"greatest\":%ld,\"target\":%d}", static_cast<long>(TREE_INT_CST_LOW(CASE_LOW(label))),
              static_cast<long>(TREE_INT_CST_LOW(CASE_HIGH(label) != nullptr ? CASE_HIGH(label) : CASE_LOW(label))),
              gimple_switch_label_bb(cfun, statement, nth)->index);
    }
    put("]}");
  }

  void statement(gimple *own) {
    put("{");
    location(own);
    put(",\"result\":");
    if (gimple_get_lhs(own) != nullptr)
      operand(gimple_get_lhs(own));
    else
      put("null");
    put(",\"operands\":[");
    Commas commas{out};
    if (auto *invocation = dyn_cast<gcall *>(own)) {
      call(invocation, commas);
    } else if (auto *choice = dyn_cast<gswitch *>(own)) {
      cases(choice);
    } else {
      const bool is_assignment = is_gimple_assign(own), is_test = gimple_code(own) == GIMPLE_COND;
      for (unsigned nth = is_assignment ? 1 : 0; nth < (is_test ? 2 : gimple_num_ops(own)); nth++) {
        commas.next();
        tree value = gimple_op(own, nth);
        operand(value != nullptr && TREE_CODE(value) == TREE_LIST ? TREE_VALUE(value) : value);
      }
      if (gimple_assign_single_p(own))
        put("],\"code\":\"Copy\"");
      else if (is_assignment || is_test)
        fprintf(out, "],\"code\":{\"%s\":\"%s\"}", is_test ? "Branch" : "Operation",
                get_tree_code_name(is_test ? gimple_cond_code(own) : gimple_assign_rhs_code(own)));
      else
        put(gimple_code(own) == GIMPLE_RETURN ? "],\"code\":\"Return\"" : "],\"code\":\"Other\"");
    }
    put("}");
  }

  void phi(gphi *own) {
    fprintf(out, "{\"result\":%u,\"arguments\":[", SSA_NAME_VERSION(gimple_phi_result(own)));
    Commas commas{out};
    for (unsigned nth = 0; nth < gimple_phi_num_args(own); nth++) {
      commas.next();
      fprintf(out, "[%d,", gimple_phi_arg_edge(own, nth)->src->index);
      operand(gimple_phi_arg_def(own, nth));
      put("]");
    }
    put("]}");
  }

  // The first is the one that a test takes if it holds, or the default of a switch.
  void successors(basic_block own) {
    const gimple_stmt_iterator last = gsi_last_nondebug_bb(own);
    auto *choice = gsi_end_p(last) ? nullptr : dyn_cast<gswitch *>(gsi_stmt(last));
    Commas commas{out};
    for (const bool wants_first : {true, false})
      for (edge way : own->succs) {
        const bool is_first = choice != nullptr ? way == gimple_switch_default_edge(cfun, choice) : (way->flags & EDGE_TRUE_VALUE) != 0;
        if (is_first == wants_first && way->dest->index != EXIT_BLOCK) {
          commas.next();
          fprintf(out, "%d", way->dest->index);
        }
      }
  }

  // Of the clobbers, only one that ends a variable's life has. gfortran also makes one for an INTENT(OUT) argument.
  static bool has_meaning(const gimple *own) {
    const auto code = gimple_code(own);
    if (gimple_clobber_p(own))
#if GCCPLUGIN_VERSION_MAJOR >= 12
      return CLOBBER_KIND(gimple_assign_rhs1(own)) == CLOBBER_LAST - 1;
#else
      return false;
#endif
    return code != GIMPLE_DEBUG && code != GIMPLE_LABEL && code != GIMPLE_NOP && code != GIMPLE_PREDICT;
  }

  void block(basic_block own) {
    const class loop *around = own->loop_father;
    fprintf(out, "{\"index\":%d,\"is_abnormal\":%s,\"is_header\":%s,\"has_lanes\":%s,\"successors\":[", own->index,
            truth(has_abnormal_or_eh_outgoing_edge_p(own)), truth(around->header == own), truth(around->safelen == INT_MAX));
    successors(own);
    put("],\"phis\":[");
    Commas phis{out};
    for (gphi_iterator at = gsi_start_nonvirtual_phis(own); !gsi_end_p(at); gsi_next_nonvirtual_phi(&at)) {
      phis.next();
      phi(at.phi());
    }
    put("],\"statements\":[");
    Commas statements{out};
    for (gimple_stmt_iterator at = gsi_start_bb(own); !gsi_end_p(at); gsi_next(&at)) {
      if (has_meaning(gsi_stmt(at))) {
        statements.next();
        statement(gsi_stmt(at));
      }
    }
    put("]}");
  }

  void name(tree own) {
    const bool exists = own != nullptr && !virtual_operand_p(own);
    tree identifier = exists ? SSA_NAME_IDENTIFIER(own) : nullptr;
    put("{\"variable\":");
    string(identifier != nullptr ? IDENTIFIER_POINTER(identifier) : "");
    fprintf(out, ",\"is_undefined\":%s,\"ty\":",
            truth(exists && SSA_NAME_IS_DEFAULT_DEF(own) && SSA_NAME_VAR(own) != nullptr && VAR_P(SSA_NAME_VAR(own))));
    type(exists ? TREE_TYPE(own) : void_type_node);
    put("}");
  }

  void object(tree own) {
    put("{\"name\":");
    string(spelling(own));
    put(",\"symbol\":");
    string(VAR_P(own) && is_global_var(own) ? IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(own)) : "");
    put(",\"ty\":");
    type(TREE_TYPE(own));
    fprintf(out, ",\"is_automatic\":%s,\"may_be_aliased\":%s,\"is_block\":%s}", truth(VAR_P(own) && !is_global_var(own)),
            truth(may_be_aliased(own)), truth(RECORD_OR_UNION_TYPE_P(TREE_TYPE(own)) && TYPE_NAME(TREE_TYPE(own)) == nullptr));
  }
};
