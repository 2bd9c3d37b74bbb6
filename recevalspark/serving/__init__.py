"""What a serving process needs. The standard library only: no Spark, no pydantic."""
