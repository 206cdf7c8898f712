Dir.glob(File.expand_path('../app/*.rb', __dir__)).each { |file| require file }
