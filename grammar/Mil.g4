// MIL, the text form of Core ML's programs.
//
// One token decides every choice, so the generated parser never searches or backs up; keep it so.
// There is no parse tree. The actions in braces hand each piece to a builder (see parser_base.h),
// and each `catch` is a place where reading goes on after a mistake. Skip both to read the language.
grammar Mil;

options { superClass = ParserBase; }

@parser::header {#include "grammar/text/parser_base.h"}

// ---- Programs -----------------------------------------------------------------------------------

file
  : (program | shorthand) EOF
  ;

program
  : header '{' function+ '}'
  ;

// program(1.3) [buildInfo = ...]
header
  : 'program'                           {build.beginProgram(last());}
    '(' NUMBER                          {build.version(last());}
    ')' attributes?
  ;
  catch [const Error& error]            {recoverHeader(error);}

function
  : signature body outputs ';'          {build.endFunction();}
  ;
  catch [const Error& error]            {recoverFunction(error);}

// func main<ios18>(fp16 a, fp16 b) [FlexibleShapeInformation = ...]
signature
  :                                     {build.beginFunction();}
    'func' NAME                         {build.functionName(last());}
    '<' NAME                            {build.functionOpset(last());}
    '>' parameters attributes?
  ;
  catch [const Error& error]            {recoverHeader(error);}

// The form that articles print. It has no header, and may leave its outputs out (see shorthand.h).
shorthand
  :                                     {build.beginShorthand();}
    shortFunction+
  ;

shortFunction
  : signature body
    ( outputs
    |                                   {build.impliedOutputs();}
    ) ';'?                              {build.endFunction();}
  ;
  catch [const Error& error]            {recoverFunction(error);}

// ---- Statements ---------------------------------------------------------------------------------

body
  : '{'                                 {seekStatement();}
    ( statement                         {seekStatement();}
    )* '}'
  ;

// fp16 a, fp16 b = op<ios17>(x = v, ...)[name = string("n")] blocks;
statement
  :                                     {build.beginStatement();}
    (declaration (',' declaration)* '=')?
    NAME                                {build.opName(last());}
    ( '<' NAME                          {build.opOpset(last());}
      '>' )?
    '('                                 {build.beginOperation();}
    (argument (',' argument)*)? ')'
    attributes? block* ';'              {build.endStatement();}
  ;
  catch [const Error& error]            {recoverStatement(error);}

// (int32 i) { ... } -> (go)
block
  :                                     {build.beginBlock();}
    parameters body outputs             {build.endBlock();}
  ;

parameters
  : '(' (declaration (',' declaration)*)?
    ')'                                 {build.parameters();}
  ;

declaration
  : type NAME                           {build.declare(types.take(), last());}
  ;

outputs
  : '->' '(' (output (',' output)*)? ')'
  ;

output
  : NAME                                {build.output(last());}
  ;

// x = a, axis = int32(1), values = (a, b)
argument
  : NAME                                {build.beginArgument(last());}
    '=' ( binding
        | '(' binding (',' binding)* ')'
        )                               {build.endArgument(last());}
  ;

binding
  : NAME                                {build.passValue(last());}
  | constant                            {build.passLiteral(literals.take());}
  ;

attributes
  : '['                                 {build.beginAttributes();}
    (attribute (',' attribute)*)? ']'
  ;

attribute
  : NAME                                {build.beginAttribute(last());}
    '=' constant                        {build.endAttribute(literals.take());}
  ;

// ---- Types --------------------------------------------------------------------------------------

// Version 1.0 spells a scalar `tensor<T, []>` and 1.3 spells it `T`. Both are read everywhere.
type
  : ELEMENT_TYPE                        {types.scalar(last());}
  | 'tensor' '<' elementType
    ',' sizes '>'                       {types.tensor();}
  | 'state' '<' type '>'                {types.state(last());}
  | 'list' '<' type ',' size '>'        {types.list();}
  | 'dict' '<' type ',' type '>'        {types.dict();}
  | 'tuple' '<'                         {types.beginTuple();}
    type (',' type)* '>'                {types.endTuple();}
  | 'tensor_buffer' '<' elementType
    ',' 'shape' '=' sizes               {types.tensor();}
    ',' 'strides' '=' sizes             {types.strides();}
    ',' 'interleave_factors' '=' sizes
    '>'                                 {types.buffer();}
  | 'pixel_buffer' '<' NAME             {types.pixelFormat(last());}
    ',' 'shape' '=' sizes '>'           {types.pixelBuffer();}
  ;

elementType
  : ELEMENT_TYPE                        {types.scalar(last());}
  ;

sizes
  : '['                                 {types.beginSizes(last());}
    (size (',' size)*)? ']'             {types.endSizes(last());}
  ;

size
  : NUMBER                              {types.size(last());}
  | '?'                                 {types.unknownSize();}
  ;

// ---- Constants ----------------------------------------------------------------------------------

// tensor<int32, [2]>([3, 4]). The type says how to read the literal, which has none of its own.
constant
  :                                     {literals.begin(next());}
    type '('                            {literals.typed(types.take());}
    literal ')'                         {literals.end(last());}
  ;

literal
  : NUMBER                              {literals.scalar(last());}
  | STRING                              {literals.scalar(last());}
  | NAME  /* true, false, inf, nan */   {literals.scalar(last());}
  | array
  | tuple
  | dictionary
  | blob
  ;

// A list, or one axis of a tensor.
array
  : '['                                 {literals.open(last());}
    (literal (',' literal)*)? ']'       {literals.close(last());}
  ;

tuple
  : '('                                 {literals.open(last());}
    literal (',' literal)* ')'          {literals.close(last());}
  ;

dictionary
  : '{'                                 {literals.open(last());}
    (entry (',' entry)*)? '}'           {literals.close(last());}
  ;

entry
  : '{' literal ',' literal '}'
  ;

// A tensor that is stored in a weight file.
blob
  : 'BLOBFILE'                          {literals.beginBlob(last());}
    '(' 'path' '=' constant
    ',' 'offset' '=' constant ')'       {literals.endBlob(last());}
  ;

// ---- Tokens -------------------------------------------------------------------------------------
//
// lexer.cpp implements these rules by hand, for speed. It adds one that they cannot state: no word
// is reserved. A keyword is a NAME after 'func', before '=', and before ',' or ')' outside a type.

PROGRAM      : 'program';
FUNC         : 'func';
TENSOR       : 'tensor';
STATE        : 'state';
LIST         : 'list';
DICT         : 'dict';
TUPLE        : 'tuple';
BUFFER       : 'tensor_buffer';
PIXEL_BUFFER : 'pixel_buffer';
BLOBFILE     : 'BLOBFILE';

ELEMENT_TYPE
  : 'bool' | 'string'
  | 'int' ('4' | '8' | '16' | '32' | '64')
  | 'uint' ('1' | '2' | '3' | '4' | '6' | '8' | '16' | '32' | '64')
  | 'fp' ('16' | '32' | '64' | '8e4m3fn' | '8e5m2') | 'bf16'
  ;

// These are always a NAME, which matches where the rules above ask for its spelling.
SHAPE      : 'shape';
STRIDES    : 'strides';
INTERLEAVE : 'interleave_factors';
PATH       : 'path';
OFFSET     : 'offset';

NAME   : [A-Za-z_] [A-Za-z0-9_]*;
NUMBER : [+-]? (DECIMAL | HEXADECIMAL) | [+-] ('inf' | 'nan');
STRING : '"' ('\\' ["\\nrt] | ~["\\\n\r\u0000])* '"';

fragment DECIMAL     : ([0-9]+ ('.' [0-9]*)? | '.' [0-9]+) ([eE] [+-]? [0-9]+)?;
fragment HEXADECIMAL : '0' [xX] (HEX+ ('.' HEX*)? | '.' HEX+) ([pP] [+-]? [0-9]+)?;
fragment HEX         : [0-9A-Fa-f];

OPEN_PAREN    : '(';
OPEN_BRACKET  : '[';
OPEN_BRACE    : '{';
OPEN_ANGLE    : '<';
CLOSE_PAREN   : ')';
CLOSE_BRACKET : ']';
CLOSE_BRACE   : '}';
CLOSE_ANGLE   : '>';
COMMA         : ',';
SEMICOLON     : ';';
EQUALS        : '=';
QUESTION      : '?';
ARROW         : '->';

SPACE   : [ \t\r\n\f]+ -> skip;
COMMENT : ('//' ~[\r\n]* | '/*' .*? '*/') -> skip;

// No rule takes it, so it is always an error.
STRAY : .;
