require_relative 'counting'

# For tests of Ruby 1.8.7, which run on each program that MEMPROF_RUBY18 names, separated by colons.
module Ruby18
  include Counting

  SCRIPT = 'ruby18/commanded.rb'.freeze
  ALL = ENV.fetch('MEMPROF_RUBY18', '').split(':').each_with_index.map do |path, index|
    Rubies::Ruby.new("ruby18-#{index + 1}", [path], 108, true)
  end.freeze

  def start_commanded(ruby, script = SCRIPT, *arguments, **options)
    start_ruby(script, *arguments, ruby: ruby, env: { 'RUBYOPT' => nil }, rlimit_stack: 64 << 20, **options)
  end

  def perform(target, *methods) = methods.each { assert_equal 'done', target.ask(_1) }

  def enterprise?(ruby) = Open3.capture2(*ruby.command, '-v').first.include?('Enterprise')

  # Plain 1.8.7 has no count of its own, and every report on it says so.
  def other_warnings(report) = report.fetch('warnings', []).grep_v(/not checked against Ruby's own count/)

  def stripped(ruby)
    copy = File.join(folder, 'ruby')
    system('objcopy', '--strip-all', ruby.command.first, copy, exception: true)
    ruby.dup.tap { _1.command = [copy] }
  end
end
