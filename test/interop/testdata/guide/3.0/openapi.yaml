openapi: 3.0.3
info: {title: Library, version: "1"}
security: [{token: []}]
paths:
  /books:
    get:
      operationId: listBooks
      parameters: [{$ref: "#/components/parameters/genre"}]
      responses: {200: {description: The books.}}
    post:
      operationId: addBook
      requestBody: {$ref: "#/components/requestBodies/Book"}
      responses: {200: {description: Added.}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    genre: {name: genre, in: query, explode: false, schema: {type: array, items: {type: string}}}
  requestBodies:
    Book:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Book"}
  schemas:
    Book:
      type: object
      required: [id, title]
      properties:
        id: {type: integer, readOnly: true}
        title: {type: string}
        price: {type: number, minimum: 0, exclusiveMinimum: true, nullable: true}
        sequel: {$ref: "#/components/schemas/Book"}
