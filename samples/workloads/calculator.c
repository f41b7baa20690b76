// what: writes random expressions, parses them by recursive descent, evaluates them through a table and keeps the results in a tree
// build: gcc -g {src} -o {out}
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct Node { int op; long value; struct Node *left, *right; } Node;
static unsigned long seed = 1;
static const char *cursor;
unsigned roll(unsigned sides) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 40) % sides;
}
char *write_expression(char *text, int depth) {
    if (depth == 0 || roll(5) == 0) return text + sprintf(text, "%u", roll(100));
    *text++ = '(';
    text = write_expression(text, depth - 1);
    *text++ = "+-*"[roll(3)];
    text = write_expression(text, depth - 1);
    *text++ = ')';
    *text = 0;
    return text;
}
Node *node(int op, long value, Node *left, Node *right) {
    Node *new = malloc(sizeof *new);
    *new = (Node){op, value, left, right};
    return new;
}
Node *parse_sum(void);
Node *parse_atom(void) {
    if (isdigit(*cursor)) return node(0, strtol(cursor, (char **)&cursor, 10), 0, 0);
    cursor++;
    Node *inner = parse_sum();
    cursor++;
    return inner;
}
Node *parse_product(void) {
    Node *left = parse_atom();
    while (*cursor == '*') cursor++, left = node(3, 0, left, parse_atom());
    return left;
}
Node *parse_sum(void) {
    Node *left = parse_product();
    while (*cursor == '+' || *cursor == '-') {
        int op = *cursor++ == '+' ? 1 : 2;
        left = node(op, 0, left, parse_product());
    }
    return left;
}
long evaluate(Node *);
long number(Node *n) { return n->value; }
long add(Node *n) { return evaluate(n->left) + evaluate(n->right); }
long subtract(Node *n) { return evaluate(n->left) - evaluate(n->right); }
long multiply(Node *n) { return evaluate(n->left) * evaluate(n->right) % 10007; }
long (*operations[])(Node *) = {number, add, subtract, multiply};
long evaluate(Node *n) { return operations[n->op](n); }
Node *insert(Node *tree, long value) {
    if (!tree) return node(0, value, 0, 0);
    if (value < tree->value) tree->left = insert(tree->left, value);
    else tree->right = insert(tree->right, value);
    return tree;
}
int release(Node *tree) {
    if (!tree) return 0;
    int left = release(tree->left), right = release(tree->right);
    free(tree);
    return 1 + (left > right ? left : right);
}
int compare(const void *a, const void *b) { return *(const long *)a - *(const long *)b; }
int main(void) {
    long results[200];
    Node *tree = 0;
    for (int i = 0; i < 200; i++) {
        char text[1024];
        write_expression(text, 5);
        cursor = text;
        Node *expression = parse_sum();
        tree = insert(tree, results[i] = evaluate(expression));
        release(expression);
    }
    qsort(results, 200, sizeof *results, compare);
    printf("median %ld height %d\n", results[100], release(tree));
}
