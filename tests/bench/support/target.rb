# frozen_string_literal: true

require 'io/wait'

module Bench
  # A program in targets/, which answers each line on its standard input with one line.
  class Target
    # Starts `count` copies for the length of the block.
    def self.open(script, ruby: [SYSTEM_RUBY], count: 1)
      targets = []
      count.times { targets << new(script, ruby) }
      targets.each(&:read_answer) # Each says when it is ready.
      yield(*targets)
    ensure
      targets.each(&:close)
    end

    def initialize(script, ruby)
      @script = script
      path = File.expand_path("../targets/#{script}", __dir__)
      @pipe = IO.popen([*Machine.on_cpus(:target), *ruby, path], 'r+')
    end

    def pid
      @pipe.pid
    end

    def ask(*words)
      @pipe.puts(words.join(' '))
      read_answer
    end

    def read_answer
      answer = @pipe.wait_readable(Command::TIME_LIMIT) && @pipe.gets(chomp: true)
      answer or raise Error, "#{@script} (pid #{pid}) died or hangs"
    end

    def close
      Process.kill(:KILL, pid)
      @pipe.close
    end
  end
end
