/* Turns the JVM's descriptors into what a programmer reads. Results are UTF-8 from malloc(), or NULL. */
#pragma once

/* "Lcom/example/App;", "heavy" and "(ILjava/lang/String;)V" give "com.example.App.heavy(int, String)". */
char *java_method_name(const char *class_descriptor, const char *name, const char *descriptor);

/* "Lcom/example/App$Inner;" and "App.java" give "com/example/App.java". */
char *java_source_path(const char *class_descriptor, const char *file);
