parameters:
  id: {name: id, in: path, required: true, schema: {type: integer}}
