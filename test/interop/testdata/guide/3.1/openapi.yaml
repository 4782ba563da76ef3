openapi: 3.1.0
info: {title: Library, version: "1"}
security: [{token: []}]
paths:
  /books:
    get:
      operationId: listBooks
      parameters:
        - {name: genre, in: query, schema: {type: array, items: {$ref: "#/components/schemas/Genre"}}}
    post:
      operationId: addBook
      requestBody:
        content:
          application/json:
            schema: {$ref: book.json, required: [title]}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  schemas:
    Genre: {enum: [poetry, drama]}
