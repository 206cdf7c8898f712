# Usage: ruby evaluator.rb
#
# Each line of its input is Ruby code as a quoted string. It answers with the value, inspected.

SCOPE = binding
$stdout.sync = true
puts 'ready'
while (line = $stdin.gets)
  puts eval(eval(line), SCOPE, 'evaluated.rb').inspect
end
