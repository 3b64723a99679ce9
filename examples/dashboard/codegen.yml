schema: ../../schema/schema.graphql
documents: src/operations.graphql
generates:
  src/generated.ts:
    plugins: [typescript-operations, typed-document-node]
    config:
      useTypeImports: true
      # Apollo Client adds `__typename` to every object, and its cache needs it back.
      nonOptionalTypename: true
      skipTypeNameForRoot: true
      scalars: { DateTime: string }
