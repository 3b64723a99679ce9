"""Run the commonest kind of operation with no executor: one root field, with only plain fields below it.

Such an operation is one call of a resolver, which for a page of reports is one statement. Whatever is unusual, in its
variables or in its outcome, is left to graphql-core, so the answer is always the same as without the shortcut.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from graphql import (
    GraphQLFieldResolver,
    GraphQLNonNull,
    GraphQLResolveInfo,
    Undefined,
    VariableNode,
    get_argument_values,
    print_ast,
)

from schema.common.context import FieldContext
from schema.common.internals import DirectResolvers, declared_variables, default_value, field_group, lone_root_field
from schema.engine.executor import Complete, FastPathExecutor
from schema.engine.variables import coerce


class _Parameter(NamedTuple):
    """An argument whose value is a variable."""

    argument: str
    variable: str
    kind: Any
    # This is `Undefined` if the argument is to be left out.
    default: Any


@dataclass(frozen=True, slots=True)
class Shortcut:
    info: GraphQLResolveInfo[Any]
    resolver: GraphQLFieldResolver
    constants: dict[str, Any]
    parameters: list[_Parameter]
    complete: Complete

    @classmethod
    def of(cls, executor: FastPathExecutor, resolvers: DirectResolvers) -> Self | None:
        """Return None for any other kind of operation. The document must have no directives."""
        if (info := lone_root_field(executor)) is None:
            return None
        [node], field = info.field_nodes, info.parent_type.fields[info.field_name]
        variables, parameters = declared_variables(executor), []
        for given in node.arguments or ():
            if isinstance(given.value, VariableNode):
                variable, argument = variables[given.value.name.value], field.args[given.name.value]
                is_required = isinstance(variable.type, GraphQLNonNull)
                default = default_value(variable if variable.default or is_required else argument)
                # Where the argument can't be null, neither can its variable.
                kind = argument.type if isinstance(argument.type, GraphQLNonNull) else variable.type
                parameters.append(_Parameter(given.name.value, variable.name, kind, default))
            elif "$" in print_ast(given.value):
                return None
        if not (complete := executor.completer(field.type, field_group([node]))):
            return None
        values = get_argument_values(field, node, executor.variable_values)
        constants = {name: values[name] for name in values.keys() - {each.argument for each in parameters}}
        return cls(
            info,
            resolvers.get_field_resolver(field.resolve or executor.field_resolver),
            constants,
            parameters,
            complete,
        )

    def arguments(self, variables: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return None unless the variables are plainly valid."""
        arguments = self.constants.copy()
        try:
            for argument, variable, kind, default in self.parameters:
                if variable in variables:
                    arguments[argument] = coerce(variables[variable], kind)
                elif default is not Undefined:
                    arguments[argument] = default
                elif isinstance(kind, GraphQLNonNull):
                    return None
        except Exception:
            return None
        return arguments

    def variables(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {each.variable: arguments.get(each.argument) for each in self.parameters}

    def resolve(self, context: FieldContext, arguments: dict[str, Any]) -> Any:
        return self.resolver(None, self.info._replace(context=context), **arguments)
