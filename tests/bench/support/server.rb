# frozen_string_literal: true

require_relative '../redmine/client'

module Bench
  # A Redmine of our own. Like a Target, it has a pid and can be asked to run a peer.
  class Server
    SCRIPT = File.join(ROOT, 'scripts/redmine')
    CONTROL = File.expand_path('../redmine/control.rb', __dir__)

    attr_reader :pid

    # Starts `count` servers for the length of the block.
    def self.open(count: 1)
      servers = []
      count.times { servers.push(new).last.start }
      yield(*servers)
    ensure
      servers.each(&:stop)
    end

    def initialize
      @port = Integer(Command.run(SCRIPT, 'free-port'))
      @client = RedmineClient.new(@port)
    end

    def start
      options = ['--require', CONTROL, '--gem', 'stackprof']
      @pid = Integer(Command.run(SCRIPT, 'start', @port, *options))
      Machine.pin(@pid, :target)
    end

    def stop
      Command.run(SCRIPT, 'stop', @port)
    end

    def request(number)
      @client.request(number)
    end

    def under_load(&)
      @client.keep_requesting(&)
    end

    def ask(*words)
      @client.get("/bench/#{words.join('/')}")
    end
  end
end
